#include "device_models/csrc/flash/write_buffer.h"

static bool is_of_map_table(const write_buffer *buffer, const buffered_unit *entry) {
    return entry->write.unit < buffer->ftl->layout.table_units;
}

static bool is_whole(const write_buffer *buffer, const buffered_unit *entry) {
    return entry->to_byte - entry->from_byte == buffer->ftl->layout.unit_bytes;
}

/* Whether the entry may wait for more data, because nothing waits for it. */
static bool may_delay(const write_buffer *buffer, const buffered_unit *entry) {
    const controller *front = buffer->front;
    bool flushing = fifo_first(&front->flushes) && controller_cache_is_volatile(front);
    return !entry->write.owner && !flushing && !front->idle && !is_of_map_table(buffer, entry);
}

static void limit_parked_units(write_buffer *buffer) {
    const write_lanes *lanes = &buffer->dies->scheduler.lanes;
    while (lanes->parked_units > buffer->capacity_units / 2) {
        dies_drain_lane(buffer->dies, buffer->next_lane_to_drain);
        buffer->next_lane_to_drain = (buffer->next_lane_to_drain + 1) % lanes->count;
    }
}

static void send_to_dies(write_buffer *buffer, buffered_unit *entry) {
    entry->state = UNIT_QUEUED;
    entry->from_byte = 0;
    entry->to_byte = buffer->ftl->layout.unit_bytes;
    dies_queue_write(buffer->dies, &entry->write, !may_delay(buffer, entry));
    limit_parked_units(buffer);
}

static void read_from_slot(write_buffer *buffer, buffered_unit *entry, uint64_t slot, uint32_t from_byte,
                           uint32_t to_byte) {
    for (uint32_t size_bytes = 0; from_byte < to_byte; from_byte += size_bytes) {
        size_bytes = layout_bytes_in_one_read(&buffer->ftl->layout, from_byte, to_byte);
        dies_queue_read(buffer->dies, slot, from_byte, size_bytes, (reader){&buffer->client, entry});
    }
}

/* The read of a read-modify-write: the bytes of the unit on either side of those written. */
static void read_old_data(write_buffer *buffer, buffered_unit *entry) {
    entry->needs_old_data = false;
    uint64_t slot = ftl_slot_of(buffer->ftl, entry->write.unit);
    if (slot == NO_SLOT)
        return;
    ftl_prefetch_overwrite(buffer->ftl, slot);
    read_from_slot(buffer, entry, slot, 0, entry->from_byte);
    read_from_slot(buffer, entry, slot, entry->to_byte, buffer->ftl->layout.unit_bytes);
    buffer->front->base.counters.read_modify_writes +=
        entry->parts_pending && !is_of_map_table(buffer, entry);
}

static void begin_filling(write_buffer *buffer, buffered_unit *entry) {
    entry->state = UNIT_FILLING;
    entry->needs_old_data = !is_whole(buffer, entry);
    if (buffer->map.before_change && !is_of_map_table(buffer, entry))
        buffer->map.before_change(buffer->map.context, (reader){&buffer->client, entry},
                                  entry->write.unit << buffer->ftl->layout.unit_shift);
}

/* Queues an entry if it waits for nothing more, and then the writes of its unit that are behind it. */
static void continue_filling(write_buffer *buffer, buffered_unit *entry) {
    while (entry && !entry->parts_pending) {
        if (entry->needs_old_data) {
            read_old_data(buffer, entry);
            continue;
        }
        send_to_dies(buffer, entry);
        uint32_t lane = entry->write.lane;
        entry = entry->next_write;
        if (entry) {
            entry->write.lane = lane;
            begin_filling(buffer, entry);
        }
    }
}

static void expect_part(void *entry) {
    ((buffered_unit *)entry)->parts_pending++;
}

static void deliver_part(read_client *client, void *record, uint32_t size_bytes, const die_delay *delay) {
    (void)size_bytes;
    write_buffer *buffer = (write_buffer *)client;
    buffered_unit *entry = record;
    if (--entry->parts_pending)
        return;
    command *owner = entry->write.owner;
    int64_t now_ns = buffer->front->base.now_ns;
    if (owner && owner->attributed_ns < now_ns)
        attribute_read(owner, delay, now_ns);
    continue_filling(buffer, entry);
}

/* Stops waiting for the rest of a unit. */
static void release(write_buffer *buffer, buffered_unit *entry) {
    if (entry->state == UNIT_HELD) {
        TAILQ_REMOVE(&buffer->held, entry, held);
        buffer->held_units--;
    }
    begin_filling(buffer, entry);
    continue_filling(buffer, entry);
}

/* Merges a write into an entry of the same unit that is not yet placed. */
static void absorb(write_buffer *buffer, buffered_unit *entry, command *owner, uint32_t from_byte,
                   uint32_t to_byte) {
    bool joins = from_byte <= entry->to_byte && entry->from_byte <= to_byte;
    if (joins) {
        entry->from_byte = MIN(entry->from_byte, from_byte);
        entry->to_byte = MAX(entry->to_byte, to_byte);
    }
    entry->write.owner = owner ? owner : entry->write.owner;
    if (entry->state == UNIT_HELD && (!joins || is_whole(buffer, entry) || !may_delay(buffer, entry)))
        release(buffer, entry);
    else if (entry->state == UNIT_QUEUED && owner)
        dies_drain_lane(buffer->dies, entry->write.lane);
}

static void admit(write_buffer *buffer, buffered_unit *entry, buffered_unit *earlier) {
    if (earlier && (earlier->state == UNIT_FILLING || earlier->state == UNIT_BEHIND)) {
        earlier->next_write = entry;
    } else if (is_whole(buffer, entry) || !may_delay(buffer, entry)) {
        release(buffer, entry);
    } else {
        entry->state = UNIT_HELD;
        TAILQ_INSERT_TAIL(&buffer->held, entry, held);
        if (++buffer->held_units > buffer->capacity_units / 4)
            release(buffer, TAILQ_FIRST(&buffer->held));
    }
}

static void store_unit(write_buffer *buffer, command *write, uint64_t unit, uint32_t from_byte,
                       uint32_t to_byte) {
    controller *front = buffer->front;
    command *owner = write && controller_must_wait(front, write) ? write : NULL;
    uint32_t host_bytes = write ? to_byte - from_byte : 0;
    uint8_t handle =
        write && write->request.handle < buffer->ftl->config.streams ? (uint8_t)write->request.handle : 0;
    uint64_t version = ++buffer->versions;
    OBSERVE(buffer->ftl->observer, .kind = NOTE_STORED, .unit = unit, .version = version);
    unit_map_prefetch(&buffer->ftl->map, unit);
    if (owner)
        owner->parts_pending++;
    buffered_unit *earlier = buffer_find(buffer, unit);
    bool is_absorbed = earlier && !earlier->write.is_placed && !(owner && earlier->write.owner);
    if (buffer->log)
        log_write(buffer->log,
                  &(logged_write){unit, host_bytes, handle, is_absorbed, !owner, front->rested_ns},
                  &front->base.error);
    if (is_absorbed) {
        earlier->write.is_discarded = false;
        earlier->write.version = version;
        earlier->write.host_bytes += host_bytes;
        controller_free_room(front, write ? buffer->ftl->layout.unit_bytes : 0);
        absorb(buffer, earlier, owner, from_byte, to_byte);
        return;
    }
    buffered_unit *entry = slab_take(&buffer->records, &front->base.error);
    if (!entry)
        return;
    *entry = (buffered_unit){.write = {.owner = owner,
                                       .unit = unit,
                                       .lane = NO_LANE,
                                       .handle = handle,
                                       .keeps_order = earlier != NULL,
                                       .version = version,
                                       .host_bytes = host_bytes},
                             .newest.key = unit,
                             .state = UNIT_BEHIND,
                             .from_byte = from_byte,
                             .to_byte = to_byte};
    if (earlier) {
        /* In another lane it could be programmed first, and the older data would win. */
        entry->write.lane = earlier->write.is_placed ? NO_LANE : earlier->write.lane;
        /* The rest of the unit is in the earlier write. */
        entry->from_byte = 0;
        entry->to_byte = buffer->ftl->layout.unit_bytes;
        earlier->write.is_discarded = false;
        keyed_set_remove(&buffer->units, &earlier->newest);
    }
    if (write && controller_cache_is_volatile(front)) {
        entry->flush_epoch = write->flush_epoch;
        controller_hold_epoch(front, entry->flush_epoch);
    }
    keyed_set_add(&buffer->units, &entry->newest, &front->base.error);
    admit(buffer, entry, earlier);
}

void buffer_store(write_buffer *buffer, command *write, uint64_t offset_bytes, uint32_t size_bytes) {
    const flash_layout *layout = &buffer->ftl->layout;
    while (size_bytes) {
        uint32_t from_byte = offset_bytes & (layout->unit_bytes - 1),
                 part_bytes = MIN(size_bytes, layout->unit_bytes - from_byte);
        store_unit(buffer, write, offset_bytes >> layout->unit_shift, from_byte, from_byte + part_bytes);
        offset_bytes += part_bytes;
        size_bytes -= part_bytes;
    }
}

void buffer_discard(write_buffer *buffer, uint64_t first_unit, uint64_t end_unit) {
    const keyed_set *units = &buffer->units;
    if (end_unit - first_unit <= units->bucket_count) {
        for (uint64_t unit = first_unit; unit < end_unit; unit++) {
            buffered_unit *entry = buffer_find(buffer, unit);
            if (entry)
                entry->write.is_discarded = true;
        }
        return;
    }
    for (size_t bucket = 0; units->count && bucket < units->bucket_count; bucket++)
        for (keyed_link *link = units->buckets[bucket]; link; link = link->next)
            KEYED_RECORD(link, buffered_unit, newest)->write.is_discarded |=
                first_unit <= link->key && link->key < end_unit;
}

void buffer_drain(write_buffer *buffer) {
    if (buffer->log)
        log_emptied_cache(buffer->log);
    while (buffer->held_units)
        release(buffer, TAILQ_FIRST(&buffer->held));
    for (uint32_t lane = 0; buffer->records.in_use && lane < buffer->dies->scheduler.lanes.count; lane++)
        dies_drain_lane(buffer->dies, lane);
}

static void attribute_program(const write_buffer *buffer, const unit_write *write, const flash_die *die,
                              const die_delay *delay) {
    int64_t now_ns = buffer->front->base.now_ns;
    attribute_span(write->owner, PART_FLASH, delay->cell_ns, now_ns);
    attribute_span(write->owner, PART_CHANNEL, delay->channel_ns, now_ns);
    /* Under dynamic placement it waited for any die, so the GC of one says nothing. */
    if (buffer->dies->scheduler.has_dynamic_placement)
        attribute_wait_for_writes(buffer->front, write->owner);
    else
        attribute_span(write->owner, PART_GC, die->gc_ns - write->gc_before_ns, now_ns);
}

static void on_programmed(void *context, const flash_die *die, flash_op *op) {
    write_buffer *buffer = context;
    controller *front = buffer->front;
    for (buffered_unit *entry; (entry = fifo_pop(&op->writes));) {
        command *owner = entry->write.owner;
        keyed_set_remove(&buffer->units, &entry->newest);
        front->base.counters.host_bytes_settled += entry->write.host_bytes;
        if (!is_of_map_table(buffer, entry)) {
            controller_free_room(front, buffer->ftl->layout.unit_bytes);
            if (controller_cache_is_volatile(front))
                controller_release_epoch(front, entry->flush_epoch);
        }
        if (owner && owner->parts_pending == 1)
            attribute_program(buffer, &entry->write, die, &op->delay);
        slab_give(&buffer->records, entry);
        if (owner)
            controller_finish_write_part(front, owner);
        limit_parked_units(buffer);
    }
}

void buffer_init(write_buffer *buffer, die_array *dies) {
    ftl *tables = dies->scheduler.ftl;
    *buffer = (write_buffer){.client = {expect_part, deliver_part, false},
                             .front = dies->front,
                             .ftl = tables,
                             .dies = dies,
                             .records.record_bytes = sizeof(buffered_unit),
                             .capacity_units = dies->front->cache.size_bytes >> tables->layout.unit_shift};
    TAILQ_INIT(&buffer->held);
    dies->writes = (write_listener){on_programmed, buffer};
}

void buffer_free(write_buffer *buffer) {
    keyed_set_free(&buffer->units);
    slab_free(&buffer->records);
}
