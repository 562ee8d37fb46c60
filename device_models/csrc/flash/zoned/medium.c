/*
 * A zone's pages have fixed places, so none may be programmed in part. Each active zone therefore has a
 * durable buffer of one batch, beside the cache. A batch goes on to the write buffer when it is whole.
 *
 * A finish fills the rest of the zone with padding. A reset programs and erases nothing: it takes firmware
 * time in proportion to the data that it unmaps. Both first wait for the zone's programs.
 */
#include "device_models/csrc/flash/zoned/drive.h"

/* Padding keeps one batch on each of the zone's dies and one behind it, so that they never fall idle. */
enum { PADDING_BATCHES_PER_DIE = 2 };

static uint64_t overlap_bytes(uint64_t from_bytes, uint64_t to_bytes, uint64_t other_from,
                              uint64_t other_to) {
    uint64_t start_bytes = MAX(from_bytes, other_from), end_bytes = MIN(to_bytes, other_to);
    return end_bytes > start_bytes ? end_bytes - start_bytes : 0;
}

static void note_stored_units(zoned_drive *self, uint32_t zone) {
    const zone_work *work = &self->work[zone];
    self->map.stored_units[zone] = (uint32_t)divide_up(MIN(work->received_bytes, work->batched_bytes),
                                                       self->flash->ftl->layout.unit_bytes);
}

static void send_batch(zoned_drive *self, uint32_t zone) {
    controller *front = &self->flash->front;
    uint64_t room_bytes = MIN(front->cache_free_bytes, self->batch_bytes);
    front->cache_free_bytes -= room_bytes;
    self->overdrawn_bytes += self->batch_bytes - room_bytes;
    uint64_t offset_bytes = zone * self->config.shape.size_bytes + self->work[zone].batched_bytes;
    self->work[zone].batched_bytes += self->batch_bytes;
    note_stored_units(self, zone);
    self->flash_medium->store(front, NULL, offset_bytes, (uint32_t)self->batch_bytes);
}

/* Only amounts matter, so the data of a zone may arrive in any order. */
static void store(controller *front, command *write, uint64_t offset_bytes, uint32_t size_bytes) {
    zoned_drive *self = zones_of(front);
    uint32_t zone = zone_at(self, write->request.offset_bytes), grain_bytes = front->cache_grain_bytes;
    controller_free_room(front, round_up(offset_bytes % grain_bytes + size_bytes, grain_bytes));
    zone_work *work = &self->work[zone];
    work->received_bytes += size_bytes;
    while (work->batched_bytes + self->batch_bytes <= work->received_bytes)
        send_batch(self, zone);
}

static void on_programmed(void *context, const flash_die *die, flash_op *op) {
    zoned_drive *self = context;
    controller *front = &self->flash->front;
    long_division place =
        divide_long(((const unit_write *)fifo_first(&op->writes))->unit, self->map.units_per_zone);
    zone_work *work = &self->work[place.quotient];
    uint64_t from_bytes = (uint64_t)place.remainder * front->cache_grain_bytes;
    uint64_t to_bytes = from_bytes + self->batch_bytes;
    work->programmed_bytes += self->batch_bytes;
    front->base.counters.host_bytes_settled +=
        overlap_bytes(from_bytes, to_bytes, work->inherited_bytes, work->received_bytes);
    front->base.counters.padding_bytes += overlap_bytes(from_bytes, to_bytes, work->received_bytes, to_bytes);
    self->buffer_listener.on_programmed(self->buffer_listener.context, die, op);
    uint64_t repaid_bytes = MIN(self->overdrawn_bytes, self->batch_bytes);
    self->overdrawn_bytes -= repaid_bytes;
    front->cache_free_bytes -= repaid_bytes;
}

/* The flash drive takes what is still in a zone's own buffer for unwritten. */
static void start_read(controller *front, command *read) {
    zoned_drive *self = zones_of(front);
    uint64_t from_bytes = read->request.offset_bytes, to_bytes = from_bytes + read->request.size_bytes;
    uint64_t gathered_bytes = 0;
    for (uint32_t zone = zone_at(self, from_bytes); zone <= zone_at(self, to_bytes - 1); zone++) {
        uint64_t start_bytes = zone * self->config.shape.size_bytes;
        gathered_bytes += overlap_bytes(from_bytes, to_bytes, start_bytes + self->work[zone].batched_bytes,
                                        start_bytes + self->rules.report.each[zone].written_bytes);
    }
    self->flash_medium->start_read(front, read);
    front->base.counters.unwritten_bytes_read -= gathered_bytes;
    front->base.counters.buffer_bytes_read += gathered_bytes;
}

static void pad(zoned_drive *self, uint32_t zone) {
    const zone_work *work = &self->work[zone];
    uint64_t window_bytes = self->batch_bytes * PADDING_BATCHES_PER_DIE * self->config.dies;
    while (work->batched_bytes <
           MIN(self->config.shape.capacity_bytes, work->programmed_bytes + window_bytes))
        send_batch(self, zone);
}

static void empty_zone(zoned_drive *self, uint32_t zone) {
    zone_work *work = &self->work[zone];
    uint64_t start_bytes = zone * self->config.shape.size_bytes;
    self->flash->front.base.counters.host_bytes_settled +=
        overlap_bytes(work->batched_bytes, work->received_bytes, work->inherited_bytes, work->received_bytes);
    work->inherited_bytes = work->received_bytes = work->batched_bytes = work->programmed_bytes = 0;
    note_stored_units(self, zone);
    if (self->flash->ahead)
        read_ahead_invalidate(self->flash->ahead, start_bytes, start_bytes + self->config.shape.size_bytes);
}

static void finish_part(zoned_drive *self, command *manager) {
    controller *front = &self->flash->front;
    if (--manager->parts_pending)
        return;
    if (manager->attributed_ns < front->base.now_ns)
        attribute_until(manager, PART_FLASH, front->base.now_ns);
    schedule(front, manager->attributed_ns, EVENT_COMMAND_DONE, manager);
}

/* Pads the zones that are being finished, and lets go of those that have no more to program. */
static void continue_managing(zoned_drive *self) {
    zone_work *before = NULL;
    for (zone_work *work = fifo_first(&self->awaited), *next = NULL; work; work = next) {
        next = fifo_next(work);
        uint32_t zone = (uint32_t)(work - self->work);
        bool resets = work->manager->request.op == OP_ZONE_RESET;
        if (!resets && work->received_bytes)
            pad(self, zone);
        if (work->programmed_bytes < work->batched_bytes) {
            before = work;
            continue;
        }
        fifo_take_after(&self->awaited, before);
        if (resets)
            empty_zone(self, zone);
        finish_part(self, work->manager);
    }
}

/* The firmware's work on one zone of a reset or a finish. */
static int64_t work_ns(const zoned_drive *self, const zone_work *work, request_op op) {
    const zoned_config *config = &self->config;
    double share =
        op == OP_ZONE_RESET ? (double)work->received_bytes / (double)config->shape.capacity_bytes : 0;
    return nearest_ns(share * (double)config->unmap_ns) +
           (work->needs_seal && work->batched_bytes ? config->seal_ns : 0);
}

static void manage_zones(controller *front, command *manager) {
    zoned_drive *self = zones_of(front);
    bool is_for_all = manager->request.flags & REQUEST_ALL_ZONES;
    uint32_t first = is_for_all ? 0 : zone_at(self, manager->request.offset_bytes);
    uint32_t end = is_for_all ? self->config.shape.count : first + 1;
    int64_t total_ns = 0;
    manager->parts_pending = 1;
    for (zone_work *work = self->work + first; work < self->work + end; work++) {
        if (!work->is_selected)
            continue;
        work->is_selected = false;
        work->manager = manager;
        manager->parts_pending++;
        total_ns += work_ns(self, work, manager->request.op);
        fifo_push(&self->awaited, work);
    }
    if (total_ns)
        attribute_until(manager, PART_FIRMWARE, wire_book(&self->unmapper, front->base.now_ns, total_ns));
    continue_managing(self);
    finish_part(self, manager);
}

static void on_event(controller *front, const event *due) {
    zoned_drive *self = zones_of(front);
    self->flash_medium->on_event(front, due);
    continue_managing(self);
}

void zoned_medium_init(zoned_drive *self) {
    static const medium_ops ops = {
        .start_read = start_read, .store = store, .on_event = on_event, .manage_zones = manage_zones};
    flash_drive *flash = self->flash;
    self->flash_medium = flash->front.medium;
    flash->front.medium = &ops;
    self->buffer_listener = flash->dies.writes;
    flash->dies.writes = (write_listener){on_programmed, self};
}

void zoned_medium_preload(zoned_drive *self, uint32_t zone) {
    const zone_descriptor *wanted = &self->rules.report.each[zone];
    zone_work *work = &self->work[zone];
    work->inherited_bytes = work->received_bytes = wanted->written_bytes;
    work->batched_bytes = work->programmed_bytes =
        wanted->state == ZONE_FULL && wanted->written_bytes
            ? self->config.shape.capacity_bytes
            : wanted->written_bytes - wanted->written_bytes % self->batch_bytes;
    note_stored_units(self, zone);
}
