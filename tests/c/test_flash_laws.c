/*
 * Random flash drives under random loads, watched by a checker that keeps its own copy of what every slot
 * holds. Give a first and a last seed to run others than the usual ones.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/drive.h"
#include "device_models/csrc/flash/ftl/accounts.h"
#include "device_models/csrc/flash/long_run/long_run.h"
#include "device_models/csrc/flash/namespaces.h"
#include "tests/c/random_load.h"
#include "tests/c/random_policy.h"
#include "tests/c/saved_bytes.h"

#include <string.h>

enum { MOST_SLOTS = 1 << 17, MOST_DIES = 27, STARTING_VERSION = 1 };

typedef struct {
    uint64_t unit;
    uint64_t version; /* 0: no data */
} contents;

typedef struct {
    flash_observer base;
    const flash_drive *drive;
    uint64_t version_base, last_version; /* a restored drive numbers its writes afresh */
    uint64_t latest[MOST_SLOTS], leaving[64], channel_bytes[3];
    uint32_t leaving_count, leaving_placed;
    contents slots[MOST_SLOTS];
    bool programmed[MOST_SLOTS], is_writing[MOST_DIES];
    uint32_t read_planes[MOST_DIES];
    uint32_t pages_used[MOST_SLOTS];
    int64_t placed_ns[MOST_SLOTS], held_since_ns[MOST_SLOTS];
    /* For each page that takes moved data: the last page that some of it came from, plus 1. */
    uint32_t sources[MOST_SLOTS];
    uint32_t
        copies_owed[MOST_SLOTS]; /* for each block: the pages that have its data and are not yet programmed */
    uint64_t reads_checked, erases_seen, handovers_seen;
} checker;

static void check_op_on_page(checker *self, const flash_note *op, uint64_t page) {
    uint32_t per_block = self->drive->ftl->layout.pages_per_block;
    uint64_t block = page / per_block;
    if (op->action == FLASH_READ) {
        CHECK(self->programmed[page]);
        /* The page holds what the map had put there when the read was queued: nothing later, and nothing
         * older. */
        CHECK(self->held_since_ns[page] <= op->queued_ns);
        CHECK(self->held_since_ns[page] == self->placed_ns[page] || self->placed_ns[page] >= op->queued_ns);
    } else if (op->action == FLASH_PROGRAM) {
        CHECK(!self->programmed[page] && page % per_block >= self->pages_used[block]);
        self->programmed[page] = true;
        self->held_since_ns[page] = self->placed_ns[page];
        self->pages_used[block] = page % per_block + 1;
        if (self->sources[page])
            self->copies_owed[(self->sources[page] - 1) / per_block]--;
        self->sources[page] = 0;
    } else {
        CHECK(!self->copies_owed[block]);
        memset(&self->programmed[page], 0, per_block);
        self->pages_used[block] = 0;
        self->erases_seen++;
    }
}

static void check_op(checker *self, const flash_note *op) {
    const flash_layout *layout = &self->drive->ftl->layout;
    CHECK_EQUAL(op->page / layout->pages_per_block / layout->blocks_per_die, op->die);
    CHECK(op->transfer_bytes <= layout->page_bytes * (uint32_t)__builtin_popcount(op->plane_mask));
    self->channel_bytes[op->die % layout->channels.value] += op->transfer_bytes;
    for (uint32_t plane = 0; plane < layout->pages_per_gang; plane++)
        if (op->plane_mask >> plane & 1)
            check_op_on_page(self, op, op->page + plane);
}

/* A die does one thing at a time, apart from reading while it has something suspended, or on other planes. */
static void check_die_is_free(checker *self, const flash_note *op) {
    const flash_drive *drive = self->drive;
    const flash_die *die = &drive->dies.each[op->die];
    bool is_read = op->action == FLASH_READ;
    uint32_t barred_planes = is_read && drive->dies.chip.independent_planes ? op->plane_mask : UINT32_MAX;
    CHECK(!(self->read_planes[op->die] & barred_planes));
    CHECK(!self->is_writing[op->die] || (die->suspended && is_read));
    for (uint32_t other = 0; die->package && other < drive->ftl->layout.dies; other++)
        CHECK(other == op->die || drive->dies.each[other].package != die->package ||
              !(self->is_writing[other] || self->read_planes[other]));
    self->read_planes[op->die] |= is_read ? op->plane_mask : 0;
    self->is_writing[op->die] |= !is_read;
}

/* Data that goes to another die has been read before it is programmed there. */
static void check_source_was_read(const checker *self, const flash_note *op) {
    const flash_drive *drive = self->drive;
    const flash_layout *layout = &drive->ftl->layout;
    uint32_t source = self->sources[op->page + (uint32_t)__builtin_ctz(op->plane_mask)];
    if (op->action != FLASH_PROGRAM || !source--)
        return;
    const flash_die *from = &drive->dies.each[source / layout->pages_per_block / layout->blocks_per_die];
    const flash_op *unfinished[] = {from->running, fifo_first(&from->queue.planned)};
    for (size_t each = 0; each < COUNT_OF(unfinished); each++) {
        const flash_op *read = unfinished[each];
        CHECK(!read || read->action != FLASH_READ || !read->collecting ||
              source - read->page >= layout->pages_per_gang ||
              !(read->plane_mask >> (source - read->page) & 1));
    }
}

static void note_handover(checker *self, const flash_note *note) {
    const flash_layout *layout = &self->drive->ftl->layout;
    uint64_t page = layout_page_of(layout, note->slot, 0),
             source = layout_page_of(layout, note->from_slot, 0);
    self->copies_owed[source / layout->pages_per_block] += !self->sources[page];
    self->sources[page] = (uint32_t)source + 1;
    self->handovers_seen++;
}

/* Data stays on its namespace's dies. Persistent isolation keeps it among its own handle's. */
static void check_placement(const checker *self, const flash_note *note) {
    const ftl *tables = self->drive->ftl;
    const flash_layout *layout = &tables->layout;
    uint32_t die = layout_die_of_slot(layout, note->slot),
             block = note->slot / layout->slots_per_block.value % layout->blocks_per_die;
    CHECK_EQUAL(layout_member_of(layout, die).set,
                layout_member_of(layout, layout_home_of(layout, note->unit).die).set);
    if (note->from_slot == NO_SLOT || tables->config.isolation != ISOLATION_PERSISTENT ||
        tables->policy.plugin.table || !tables->keeps_tags)
        return;
    slot_tag tag = tag_of(&tables->dies[die], block, note->slot % layout->slots_per_block.value);
    CHECK_EQUAL(tables->dies[die].pool.streams[block] % layout->write_streams, tag.stream);
}

static void check_finds_latest(checker *self, uint64_t unit, uint64_t slot) {
    CHECK_EQUAL(slot == NO_SLOT ? 0 : self->slots[slot].version, self->latest[unit]);
    CHECK(slot == NO_SLOT || self->slots[slot].unit == unit);
    self->reads_checked++;
}

static void follow(flash_observer *observer, const flash_note *note) {
    checker *self = (checker *)observer;
    const flash_layout *layout = &self->drive->ftl->layout;
    uint64_t version = self->version_base + note->version;
    switch (note->kind) {
    case NOTE_STORED:
        self->latest[note->unit] = self->last_version = version;
        break;
    case NOTE_DISCARDED:
        memset(&self->latest[note->unit], 0, note->count * sizeof *self->latest);
        break;
    case NOTE_WRITING:
        self->leaving[self->leaving_count++ % COUNT_OF(self->leaving)] = version;
        break;
    case NOTE_PLACED:
        check_placement(self, note);
        if (note->from_slot != NO_SLOT &&
            layout_die_of_slot(layout, note->slot) != layout_die_of_slot(layout, note->from_slot))
            note_handover(self, note);
        for (uint32_t byte = 0; byte < layout->unit_bytes; byte += layout->page_bytes)
            self->placed_ns[layout_page_of(layout, note->slot, byte)] = self->drive->front.base.now_ns;
        self->slots[note->slot] =
            note->from_slot != NO_SLOT
                ? self->slots[note->from_slot]
                : (contents){note->unit, self->leaving[self->leaving_placed++ % COUNT_OF(self->leaving)]};
        break;
    case NOTE_FOUND:
        if (note->version)
            CHECK_EQUAL(version, self->latest[note->unit]);
        else
            check_finds_latest(self, note->unit, note->slot);
        break;
    case NOTE_OP_BEGAN:
        check_die_is_free(self, note);
        check_source_was_read(self, note);
        break;
    case NOTE_OP_ENDED:
        if (note->action == FLASH_READ)
            self->read_planes[note->die] &= ~note->plane_mask;
        else
            self->is_writing[note->die] = false;
        check_op(self, note);
        break;
    }
}

/* Takes the flash to be as the drive says, which must at least give each unit a slot of its own. */
static void learn_pages(checker *self, bool learn_contents) {
    const ftl *tables = self->drive->ftl;
    const flash_layout *layout = &tables->layout;
    for (uint32_t unit = 0; unit < layout_units(layout); unit++) {
        unit_home home = layout_home_of(layout, unit);
        CHECK(home.die < layout->dies && home.rank < layout->units_per_die);
        CHECK_EQUAL(layout_unit_at(layout, home), unit);
        uint64_t slot = ftl_slot_of(tables, unit);
        if (learn_contents && ftl_is_unchanged(tables, unit))
            CHECK_EQUAL(slot != NO_SLOT, home.rank < layout->starting_units_per_die);
        if (slot == NO_SLOT)
            continue;
        if (learn_contents) {
            CHECK(!self->slots[slot].version);
            self->slots[slot] = (contents){unit, self->latest[unit] = STARTING_VERSION};
        }
        for (uint32_t byte = 0; byte < layout->unit_bytes; byte += layout->page_bytes) {
            uint64_t page = layout_page_of(layout, slot, byte);
            uint32_t *used = &self->pages_used[page / layout->pages_per_block];
            self->programmed[page] = true;
            *used = MAX(*used, page % layout->pages_per_block + 1);
        }
    }
}

static void watch(checker *self, device *drive, bool is_new) {
    if (is_new)
        *self = (checker){.base = {follow}, .last_version = STARTING_VERSION};
    self->drive = (flash_drive *)drive;
    self->drive->ftl->observer = &self->base;
    self->version_base = self->last_version;
    memset(self->placed_ns, 0, sizeof self->placed_ns);
    memset(self->held_since_ns, 0, sizeof self->held_since_ns);
    memset(self->channel_bytes, 0, sizeof self->channel_bytes);
    /* Saving finishes collections without operations, so the pages in use are learnt again. */
    memset(self->programmed, 0, sizeof self->programmed);
    memset(self->pages_used, 0, sizeof self->pages_used);
    memset(self->sources, 0, sizeof self->sources);
    memset(self->copies_owed, 0, sizeof self->copies_owed);
    learn_pages(self, is_new);
}

static void check_everything_is_found(checker *self) {
    const ftl *tables = self->drive->ftl;
    const flash_layout *layout = &tables->layout;
    static uint32_t valid[MOST_SLOTS];
    memset(valid, 0, sizeof valid);
    for (uint32_t unit = 0; unit < layout_units(layout); unit++) {
        uint64_t slot = ftl_slot_of(tables, unit);
        check_finds_latest(self, unit, slot);
        if (slot != NO_SLOT)
            valid[slot / layout->slots_per_block.value]++;
    }
    for (uint32_t block = 0; block < layout->dies * layout->blocks_per_die; block++) {
        const die_tables *die = &tables->dies[block / layout->blocks_per_die];
        if (die->owners)
            CHECK_EQUAL(pool_valid_slots(&die->pool, block % layout->blocks_per_die), valid[block]);
        CHECK(!die->waiting_units && die->valid_units <= layout->most_units_per_die);
    }
}

/* Every byte that the host wrote is in the account of one handle, and of at most one namespace. */
static void check_accounts(const device *drive, const flash_config *config, load_totals totals) {
    static write_accounts accounts;
    flash_read_accounts(drive, &accounts);
    uint64_t by_handle = 0, by_namespace = 0;
    for (uint32_t each = 0; each < MAX_HANDLES; each++) {
        by_handle += accounts.handles[each].host_bytes;
        by_namespace += accounts.namespaces[each].host_bytes;
        CHECK(each < config->ftl.streams || !accounts.handles[each].written_units);
    }
    CHECK_EQUAL(by_handle, config->ftl.streams > 1 ? totals.bytes_written : 0);
    CHECK_EQUAL(by_namespace, config->namespaces.count ? totals.bytes_written : 0);
}

static void run_and_save(checker *self, device *drive, const flash_config *config, random_stream *random) {
    error_report error = {0};
    load_totals totals = run_random_load(drive, random, 700);
    check_link(&config->host, totals, device_now_ns(drive));
    saved.size_bytes = saved.read_bytes = 0;
    CHECK(flash_save(drive, write_saved, &error));
    check_everything_is_found(self);
    for (uint32_t channel = 0; channel < config->geometry.channels; channel++)
        check_bandwidth(self->channel_bytes[channel], config->channel.bytes_per_s, device_now_ns(drive));
    const flash_drive *flash = self->drive;
    CHECK_EQUAL(drive->counters.host_bytes_settled, totals.bytes_written);
    check_accounts(drive, config, totals);
    CHECK_EQUAL(flash->front.cache_free_bytes, config->cache.size_bytes);
    CHECK_EQUAL(
        flash->dies.scheduler.ops.in_use + flash->buffer.records.in_use + flash->front.commands.in_use, 0);
    CHECK(!flash->map_cache || !flash->map_cache->deferred_reads.in_use);
    CHECK(!flash->ahead || !flash->ahead->deferred_reads.in_use);
    device_close(drive);
}

/* A damaged state may happen to be sound, but it must never crash the drive. */
static void restore_damaged(const flash_config *config, const flash_start *start, random_stream *random) {
    error_report error = {0};
    saved.read_bytes = 0;
    ((unsigned char *)saved.bytes)[random_below(random, saved.size_bytes / 4) * 4] ^= 1U
                                                                                      << pick(random, 0, 4);
    device *drive = flash_open(config, start, &error);
    CHECK(drive || strstr(error.message, "damaged"));
    if (drive)
        run_random_load(drive, random, 100);
    device_close(drive);
}

/* The laws must also hold on a drive that a load has been played on, and its cost must be a number. */
static void settle(device *drive, const flash_config *config, flash_start start, random_stream *random) {
    error_report error = {0};
    start.logging = LOG_EVERYTHING;
    device *trial = flash_open(config, &start, &error);
    CHECK(trial);
    load_totals totals = run_random_load(trial, random, 300);
    write_pattern patterns[3];
    for (uint32_t index = 0; index < COUNT_OF(patterns); index++) {
        uint64_t stride_bytes = UINT64_C(512) * pick(random, 1, 4);
        uint64_t slots = 1 + random_below(random, device_capacity_bytes(trial) / stride_bytes);
        patterns[index] = (write_pattern){.order = (address_order)pick(random, 0, ORDER_SCATTERED),
                                          .discards = index == 1 && one_in(random, 2),
                                          .phase = index ? patterns[index - 1].phase + one_in(random, 2) : 0,
                                          .slots = slots,
                                          .stride_bytes = stride_bytes,
                                          .run_bytes = stride_bytes,
                                          .end_rank = slots,
                                          .share = 0.4,
                                          .handle_count = index,
                                          .handles = {1, 3}};
    }
    lasting_load load = {patterns, pick(random, 0, COUNT_OF(patterns)), one_in(random, 2)};
    long_run_cost cost;
    CHECK(flash_long_run(trial, &load, NULL, &cost, &error));
    CHECK_EQUAL(cost.host_bytes, totals.bytes_written);
    CHECK(cost.write_amplification > 0 && cost.wear_amplification >= cost.write_amplification &&
          cost.wear_amplification < 1e4);
    CHECK(flash_settle(drive, trial, &load, NULL, &error));
    device_close(trial);
}

static bool exercise(checker *self, uint64_t seed) {
    random_stream random = random_open(seed, 0);
    flash_config config = random_flash_config(&random);
    ssdtwin_policy table;
    flash_start start = {.seed = seed, .plugin = random_plugin(&random, &config, &table)};
    error_report error = {0};
    device *drive = flash_open(&config, &start, &error);
    if (!drive) {
        /* The message begins with the key to change. */
        CHECK(error.kind == ERROR_INPUT && strchr(error.message, '.') < strchr(error.message, ':'));
        return false;
    }
    if (one_in(&random, 16))
        settle(drive, &config, start, &random);
    watch(self, drive, true);
    run_and_save(self, drive, &config, &random);
    start.read_state = read_saved;
    drive = flash_open(&config, &start, &error);
    CHECK(drive);
    watch(self, drive, false);
    check_everything_is_found(self);
    run_and_save(self, drive, &config, &random);
    restore_damaged(&config, &start, &random);
    return true;
}

int main(int count, char **arguments) {
    static checker self;
    uint64_t first = count > 2 ? strtoull(arguments[1], NULL, 10) : 0,
             last = count > 2 ? strtoull(arguments[2], NULL, 10) : 2500;
    uint64_t workable = 0, reads = 0, erases = 0, handovers = 0;
    for (check_seed = first; check_seed <= last; check_seed++) {
        if (!exercise(&self, check_seed))
            continue;
        workable++;
        reads += self.reads_checked;
        erases += self.erases_seen;
        handovers += self.handovers_seen;
    }
    printf("%" PRIu64 " drives, %" PRIu64 " look-ups, %" PRIu64 " erases, %" PRIu64
           " units moved between dies\n",
           workable, reads, erases, handovers);
    CHECK(workable > (last - first) / 3 && erases > 100 * workable && handovers > workable);
    return 0;
}
