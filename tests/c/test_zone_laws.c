/*
 * Random zoned drives under random commands, legal or not. A checker keeps its own zones, by the rules of
 * NVMe's Zoned Namespace command set, and its own copy of the flash's pages. Give a first and a last seed to
 * run others than the usual ones.
 */
#include "device_models/csrc/flash/zoned/drive.h"
#include "tests/c/random_load.h"
#include "tests/c/saved_bytes.h"

enum { MOST_ZONES = 12, MOST_PAGES = 1 << 16, MOST_DIES = 27, COMMANDS = 400 };

typedef struct {
    zone_state state;
    uint64_t written_bytes, opened_at;
} model_zone;

typedef struct {
    block_request request;
    command_status status;
    uint64_t result;
    bool is_done;
} expectation;

typedef struct {
    flash_observer base;
    const flash_drive *drive;
    zoned_config config;
    model_zone zones[MOST_ZONES];
    expectation expected[COMMANDS];
    uint64_t opens, written_bytes, padding_bytes, statuses[STATUS_KINDS], erases, reads;
    bool programmed[MOST_PAGES], is_writing[MOST_DIES];
    uint32_t pages_used[MOST_PAGES];
} checker;

static void follow_page(checker *self, flash_action action, uint64_t page) {
    uint32_t per_block = self->drive->ftl->layout.pages_per_block;
    if (action == FLASH_READ) {
        CHECK(self->programmed[page]);
        self->reads++;
    } else if (action == FLASH_PROGRAM) {
        CHECK(!self->programmed[page]);
        CHECK_EQUAL(page % per_block, self->pages_used[page / per_block]++);
        self->programmed[page] = true;
    } else {
        memset(&self->programmed[page], 0, per_block);
        self->pages_used[page / per_block] = 0;
        self->erases++;
    }
}

static void follow(flash_observer *observer, const flash_note *note) {
    checker *self = (checker *)observer;
    const flash_layout *layout = &self->drive->ftl->layout;
    if (note->kind == NOTE_OP_BEGAN) {
        CHECK(!self->is_writing[note->die] ||
              (note->action == FLASH_READ && self->drive->dies.each[note->die].suspended));
        self->is_writing[note->die] |= note->action != FLASH_READ;
    } else if (note->kind == NOTE_OP_ENDED) {
        CHECK_EQUAL(note->page / layout->pages_per_block / layout->blocks_per_die, note->die);
        self->is_writing[note->die] &= note->action == FLASH_READ;
        for (uint32_t plane = 0; plane < layout->pages_per_gang; plane++)
            if (note->plane_mask >> plane & 1)
                follow_page(self, note->action, note->page + plane);
    }
}

/* Each unit that holds data has a slot of its own, on one of its zone's dies. */
static void learn_pages(checker *self) {
    static bool is_taken[MOST_PAGES * 2];
    const ftl *tables = self->drive->ftl;
    const flash_layout *layout = &tables->layout;
    memset(is_taken, 0, sizeof is_taken);
    memset(self->programmed, 0, sizeof self->programmed);
    memset(self->pages_used, 0, sizeof self->pages_used);
    uint32_t zone_units = (uint32_t)(self->config.shape.size_bytes / layout->unit_bytes);
    for (uint32_t unit = 0; unit < zone_units * self->config.shape.count; unit++) {
        uint64_t slot = ftl_slot_of(tables, unit), zone = unit / zone_units;
        if (slot == NO_SLOT)
            continue;
        CHECK(!is_taken[slot] &&
              (uint64_t)(unit % zone_units) * layout->unit_bytes < self->zones[zone].written_bytes);
        CHECK_EQUAL(layout_die_of_slot(layout, slot) / self->config.dies,
                    zone % (layout->dies / self->config.dies));
        is_taken[slot] = true;
        uint64_t page = layout_page_of(layout, slot, 0);
        self->programmed[page] = true;
        self->pages_used[page / layout->pages_per_block] = page % layout->pages_per_block + 1;
    }
}

static uint32_t count_in(const checker *self, zone_state first, zone_state last) {
    uint32_t count = 0;
    for (uint32_t zone = 0; zone < self->config.shape.count; zone++)
        count += self->zones[zone].state >= first && self->zones[zone].state <= last;
    return count;
}

static command_status find_resources(checker *self, model_zone *zone) {
    if (zone->state == ZONE_IMPLICITLY_OPEN || zone->state == ZONE_EXPLICITLY_OPEN)
        return STATUS_SUCCESS;
    if (zone->state == ZONE_EMPTY &&
        count_in(self, ZONE_IMPLICITLY_OPEN, ZONE_CLOSED) == self->config.shape.max_active)
        return STATUS_TOO_MANY_ACTIVE_ZONES;
    if (count_in(self, ZONE_IMPLICITLY_OPEN, ZONE_EXPLICITLY_OPEN) == self->config.shape.max_open) {
        model_zone *oldest = NULL;
        for (model_zone *each = self->zones; each < self->zones + self->config.shape.count; each++)
            if (each->state == ZONE_IMPLICITLY_OPEN && (!oldest || each->opened_at < oldest->opened_at))
                oldest = each;
        if (!oldest)
            return STATUS_TOO_MANY_OPEN_ZONES;
        oldest->state = ZONE_CLOSED;
    }
    zone->state = ZONE_IMPLICITLY_OPEN;
    zone->opened_at = ++self->opens;
    return STATUS_SUCCESS;
}

static command_status manage(checker *self, model_zone *zone, request_op op) {
    bool is_active = zone->state != ZONE_EMPTY && zone->state != ZONE_FULL;
    if ((op == OP_ZONE_OPEN && zone->state == ZONE_FULL) || (op == OP_ZONE_CLOSE && !is_active))
        return STATUS_INVALID_ZONE_STATE_TRANSITION;
    command_status status = op == OP_ZONE_OPEN ? find_resources(self, zone) : STATUS_SUCCESS;
    if (op == OP_ZONE_FINISH && is_active && zone->written_bytes)
        self->padding_bytes += self->config.shape.capacity_bytes - zone->written_bytes;
    if (status == STATUS_SUCCESS)
        zone->state = op == OP_ZONE_RESET    ? ZONE_EMPTY
                      : op == OP_ZONE_FINISH ? ZONE_FULL
                      : op == OP_ZONE_OPEN   ? ZONE_EXPLICITLY_OPEN
                                             : ZONE_CLOSED;
    zone->written_bytes *= op != OP_ZONE_RESET;
    return status;
}

static command_status manage_all(checker *self, request_op op) {
    zone_state first = op == OP_ZONE_OPEN ? ZONE_CLOSED : ZONE_IMPLICITLY_OPEN;
    zone_state last = op == OP_ZONE_RESET   ? ZONE_FULL
                      : op == OP_ZONE_CLOSE ? ZONE_EXPLICITLY_OPEN
                                            : ZONE_CLOSED;
    if (op == OP_ZONE_OPEN && count_in(self, ZONE_IMPLICITLY_OPEN, ZONE_CLOSED) > self->config.shape.max_open)
        return STATUS_TOO_MANY_OPEN_ZONES;
    for (model_zone *zone = self->zones; zone < self->zones + self->config.shape.count; zone++)
        if (zone->state >= first && zone->state <= last)
            manage(self, zone, op);
    return STATUS_SUCCESS;
}

static command_status judge(checker *self, const block_request *request, uint64_t *result) {
    const zone_shape *shape = &self->config.shape;
    model_zone *zone = &self->zones[request->offset_bytes / shape->size_bytes];
    uint64_t into_bytes = request->offset_bytes % shape->size_bytes;
    bool appends = request->flags & REQUEST_APPEND;
    if (request->op != OP_WRITE && request->op <= OP_FLUSH)
        return request->op == OP_DISCARD ? STATUS_INVALID_OPCODE : STATUS_SUCCESS;
    if (request->flags & REQUEST_ALL_ZONES)
        return manage_all(self, request->op);
    if (into_bytes && (appends || request->op != OP_WRITE))
        return STATUS_INVALID_FIELD;
    if (request->op != OP_WRITE)
        return manage(self, zone, request->op);
    command_status status = zone->state == ZONE_FULL                        ? STATUS_ZONE_IS_FULL
                            : !appends && into_bytes != zone->written_bytes ? STATUS_ZONE_INVALID_WRITE
                            : zone->written_bytes + request->size_bytes > shape->capacity_bytes
                                ? STATUS_ZONE_BOUNDARY_ERROR
                                : find_resources(self, zone);
    if (status)
        return status;
    *result = appends ? request->offset_bytes + zone->written_bytes : 0;
    zone->written_bytes += request->size_bytes;
    zone->state = zone->written_bytes == shape->capacity_bytes ? ZONE_FULL : zone->state;
    self->written_bytes += request->size_bytes;
    return STATUS_SUCCESS;
}

static block_request random_command(const checker *self, random_stream *random) {
    const zone_shape *shape = &self->config.shape;
    uint32_t zone = pick(random, 0, shape->count - 1), kind = pick(random, 0, 99);
    uint64_t start_bytes = zone * shape->size_bytes, written_bytes = self->zones[zone].written_bytes;
    uint64_t anywhere_bytes = SECTOR_BYTES * random_below(random, shape->size_bytes / SECTOR_BYTES);
    block_request request = {.offset_bytes = start_bytes, .queue = (uint16_t)pick(random, 0, 3)};
    if (kind < 20) {
        request.op = (uint8_t)(kind < 8 ? OP_ZONE_RESET : pick(random, OP_ZONE_FINISH, OP_ZONE_CLOSE));
        request.flags = one_in(random, 12) ? REQUEST_ALL_ZONES : 0;
        request.offset_bytes += one_in(random, 20) ? anywhere_bytes : 0;
        return request;
    }
    request.op = kind < 70 ? OP_WRITE : kind < 96 ? OP_READ : kind < 99 ? OP_FLUSH : OP_DISCARD;
    if (request.op == OP_FLUSH)
        return request;
    request.size_bytes = (uint64_t)SECTOR_BYTES * pick(random, 1, 64);
    if (request.op == OP_WRITE && written_bytes < shape->capacity_bytes && !one_in(random, 8))
        request.size_bytes = MIN(request.size_bytes, shape->capacity_bytes - written_bytes);
    if (request.op == OP_WRITE)
        request.flags =
            (uint8_t)(pick(random, 0, 1) * REQUEST_APPEND | (one_in(random, 8) ? pick(random, 1, 3) : 0));
    if (request.op != OP_WRITE || one_in(random, 20))
        request.offset_bytes += anywhere_bytes;
    else if (!(request.flags & REQUEST_APPEND))
        request.offset_bytes += written_bytes % shape->size_bytes;
    request.size_bytes = MIN(request.size_bytes, shape->count * shape->size_bytes - request.offset_bytes);
    return request;
}

/* With `keeps_order`, the drive and the checker judge the commands in the same order. */
static void take_a_completion(checker *self, device *drive, bool keeps_order, load_totals *totals) {
    error_report error = {0};
    device_completion done;
    CHECK_EQUAL(device_advance(drive, NEVER_NS, &done, &error), ADVANCE_COMPLETED);
    expectation *expected = &self->expected[done.tag];
    CHECK(!expected->is_done && done.request.op == expected->request.op);
    expected->is_done = true;
    int64_t total_ns = 0;
    for (int part = 0; part < LATENCY_PARTS; part++) {
        CHECK(done.part_ns[part] >= 0);
        total_ns += done.part_ns[part];
    }
    CHECK_EQUAL(total_ns, done.completed_ns - done.request.time_ns);
    CHECK(!keeps_order || (done.status == expected->status && done.result == expected->result));
    self->statuses[done.status]++;
    totals->bytes_read += !done.status && done.request.op == OP_READ ? done.request.size_bytes : 0;
    totals->bytes_written += !done.status && done.request.op == OP_WRITE ? done.request.size_bytes : 0;
    const zone_rules *rules = &self->drive->zoned->rules;
    CHECK(rules->open_count <= self->config.shape.max_open &&
          rules->active_count <= self->config.shape.max_active);
}

/* Commands of different zones may pass each other, which matters only where they compete for a limit. */
static void run_commands(checker *self, device *drive, const flash_config *flash, random_stream *random) {
    const zone_shape *shape = &self->config.shape;
    bool has_limits = shape->max_open < shape->count, keeps_order = !has_limits || one_in(random, 2);
    uint32_t depth = pick(random, 1, 24), outstanding = 0;
    error_report error = {0};
    load_totals totals = {0};
    self->written_bytes = self->padding_bytes = 0;
    for (uint32_t number = 0; number < COMMANDS; number++) {
        expectation *next = &self->expected[number];
        *next = (expectation){.request = random_command(self, random)};
        bool goes_alone = keeps_order && has_limits && is_zone_command(next->request.op);
        for (; outstanding >= (goes_alone ? 1 : depth); outstanding--)
            take_a_completion(self, drive, keeps_order, &totals);
        next->request.time_ns = device_now_ns(drive);
        next->status = judge(self, &next->request, &next->result);
        CHECK(device_submit(drive, &next->request, number, &error));
        for (outstanding++; outstanding && (goes_alone || number + 1 == COMMANDS); outstanding--)
            take_a_completion(self, drive, keeps_order, &totals);
    }
    check_link(&flash->host, totals, device_now_ns(drive));
    saved.size_bytes = saved.read_bytes = 0;
    CHECK(zoned_save(drive, write_saved, &error));
    CHECK(!keeps_order || (totals.bytes_written == self->written_bytes &&
                           drive->counters.padding_bytes == self->padding_bytes));
    uint64_t gathered_bytes = 0;
    for (uint32_t zone = 0; zone < shape->count; zone++) {
        zone_descriptor found = device_zones(drive)->each[zone];
        CHECK(!keeps_order || (found.state == self->zones[zone].state &&
                               found.written_bytes == self->zones[zone].written_bytes));
        /* A restored drive has its open zones in the order of their numbers. */
        self->zones[zone] = (model_zone){found.state, found.written_bytes, ++self->opens};
        gathered_bytes +=
            found.state == ZONE_FULL ? 0 : found.written_bytes % self->drive->zoned->batch_bytes;
    }
    CHECK(drive->counters.host_bytes_settled <= totals.bytes_written);
    CHECK(drive->counters.host_bytes_settled + gathered_bytes >= totals.bytes_written);
    CHECK(drive->counters.unwritten_bytes_read + drive->counters.buffer_bytes_read <= totals.bytes_read);
    CHECK_EQUAL(self->drive->front.cache_free_bytes, flash->cache.size_bytes);
    CHECK_EQUAL(self->drive->dies.scheduler.ops.in_use + self->drive->buffer.records.in_use +
                    self->drive->front.commands.in_use + self->drive->zoned->held_records.in_use,
                0);
}

static zoned_config random_zones(random_stream *random, flash_config *flash) {
    geometry_config *geometry = &flash->geometry;
    uint32_t dies = geometry->channels * geometry->packages * geometry->dies;
    uint32_t gang = flash->flash.multi_plane ? geometry->planes : 1,
             batch_bytes = gang * geometry->page_bytes;
    zoned_config config = {.shape.count = pick(random, 1, MOST_ZONES), .dies = pick(random, 1, dies)};
    while (dies % config.dies)
        config.dies--;
    uint32_t batches = pick(random, 1, 30);
    config.blocks = (uint32_t)divide_up(batches, (uint64_t)config.dies * geometry->pages);
    geometry->blocks = config.blocks * (uint32_t)divide_up(config.shape.count, dies / config.dies);
    config.shape.capacity_bytes = (uint64_t)batches * batch_bytes;
    config.shape.size_bytes = config.shape.capacity_bytes + (uint64_t)pick(random, 0, 3) * batch_bytes;
    config.shape.max_active = one_in(random, 3) ? config.shape.count : pick(random, 1, config.shape.count);
    config.shape.max_open =
        one_in(random, 2) ? config.shape.max_active : pick(random, 1, config.shape.max_active);
    config.full_zones = pick(random, 0, config.shape.count);
    int64_t *times[] = {&config.append_ns, &config.implicit_open_ns, &config.open_ns,  &config.close_ns,
                        &config.finish_ns, &config.reset_ns,         &config.unmap_ns, &config.seal_ns};
    for (size_t index = 0; index < COUNT_OF(times); index++)
        *times[index] = pick_time_ns(random, 100000);
    config.append_iops = pick(random, 0, 2) * 3e4;
    flash->ftl = (ftl_config){.mapping = MAPPING_IN_PLACE, .unit_bytes = MIN(geometry->page_bytes, 4096U)};
    flash->cache.size_bytes = (uint64_t)pick(random, 4, 40) * batch_bytes;
    flash->cache.durable = true;
    flash->cache.blocks_reads = one_in(random, 2);
    return config;
}

static device *open_watched(checker *self, const flash_config *flash, const flash_start *start) {
    error_report error = {0};
    device *drive = zoned_open(flash, &self->config, start, &error);
    CHECK(drive);
    self->drive = (flash_drive *)drive;
    self->drive->ftl->observer = &self->base;
    for (uint32_t zone = 0; zone < self->config.shape.count; zone++)
        CHECK(device_zones(drive)->each[zone].state == self->zones[zone].state &&
              device_zones(drive)->each[zone].written_bytes == self->zones[zone].written_bytes);
    learn_pages(self);
    return drive;
}

static void exercise(checker *self, uint64_t seed) {
    random_stream random = random_open(seed, 0);
    flash_config flash = {.used = 1,
                          .striping.order = {LEVEL_CHANNEL, LEVEL_PACKAGE, LEVEL_DIE, LEVEL_PLANE}};
    pick_chips(&random, &flash);
    pick_controller(&random, &flash.host, &flash.firmware, &flash.cache);
    self->config = random_zones(&random, &flash);
    for (uint32_t zone = 0; zone < MOST_ZONES; zone++)
        self->zones[zone] = zone < self->config.full_zones
                                ? (model_zone){ZONE_FULL, self->config.shape.capacity_bytes, 0}
                                : (model_zone){ZONE_EMPTY, 0, 0};
    flash_start start = {.seed = seed};
    for (int run = 0; run < 2; run++, start.read_state = read_saved) {
        device *drive = open_watched(self, &flash, &start);
        run_commands(self, drive, &flash, &random);
        device_close(drive);
    }
    /* A damaged state may happen to be sound, but it must never crash the drive. */
    error_report error = {0};
    ((unsigned char *)saved.bytes)[random_below(&random, UINT64_C(16) * self->config.shape.count)] ^=
        1U << pick(&random, 0, 7);
    device *damaged = zoned_open(&flash, &self->config, &start, &error);
    CHECK(damaged || strstr(error.message, "damaged"));
    device_close(damaged);
}

int main(int count, char **arguments) {
    static checker self = {.base = {follow}};
    uint64_t first = count > 2 ? strtoull(arguments[1], NULL, 10) : 0,
             last = count > 2 ? strtoull(arguments[2], NULL, 10) : 1000;
    for (check_seed = first; check_seed <= last; check_seed++)
        exercise(&self, check_seed);
    printf("%" PRIu64 " reads of pages, %" PRIu64 " erases\n", self.reads, self.erases);
    for (int status = 0; count < 3 && status < STATUS_KINDS; status++)
        CHECK(self.statuses[status] > 100 && self.reads > 10000 && self.erases > 10000);
    return 0;
}
