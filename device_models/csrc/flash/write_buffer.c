/*
 * Written data on its way to the dies. With a cache, the host need not wait for it, and the buffer holds it
 * back to fill units and batches: at most a quarter of the cache for the first, and half for the second.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/drive.h"

#include <stdlib.h>

bool buffer_init(flash_drive *self) {
    write_buffer *buffer = &self->buffer;
    buffer->records.record_bytes = sizeof(buffered_unit);
    TAILQ_INIT(&buffer->held);
    buffer->capacity_units = self->front.cache.size_bytes >> self->ftl->layout.unit_shift;
    buffer->lane_count = self->dynamic ? 1 : self->ftl->layout.dies;
    buffer->lanes = allocate(buffer->lane_count, sizeof *buffer->lanes, &self->front.base.error);
    return buffer->lanes != NULL;
}

void buffer_free(write_buffer *buffer) {
    keyed_set_free(&buffer->units);
    slab_free(&buffer->records);
    free(buffer->lanes);
}

static uint32_t unit_of(const buffered_unit *entry) {
    return (uint32_t)entry->newest.key;
}

static bool is_of_table(const flash_drive *self, const buffered_unit *entry) {
    return unit_of(entry) < self->ftl->layout.table_units;
}

static bool is_whole(const flash_drive *self, const buffered_unit *entry) {
    return entry->to_byte - entry->from_byte == self->ftl->layout.unit_bytes;
}

/* Whether the entry may wait for more data, because nothing waits for it. */
static bool can_linger(const flash_drive *self, const buffered_unit *entry) {
    bool flushing = fifo_first(&self->front.flushes) && controller_cache_is_volatile(&self->front);
    return !entry->owner && !flushing && !self->front.idle && !is_of_table(self, entry);
}

static uint32_t lane_index_of(const flash_drive *self, const buffered_unit *entry) {
    return self->dynamic ? 0 : layout_home_of(&self->ftl->layout, unit_of(entry)).die;
}

/* The units at the back of a lane that will not leave until more come. */
static uint32_t parked_in(const flash_drive *self, const write_lane *lane) {
    return (lane->count - lane->urgent) & (self->ftl->layout.units_per_batch.value - 1);
}

static void drain_lane(flash_drive *self, uint32_t index) {
    write_lane *lane = &self->buffer.lanes[index];
    self->buffer.parked_count -= parked_in(self, lane);
    lane->urgent = lane->count;
    if (lane->count && !self->dynamic)
        note_work_for(self, &self->dies[index]);
}

static void limit_parking(flash_drive *self) {
    write_buffer *buffer = &self->buffer;
    while (buffer->parked_count > buffer->capacity_units / 2) {
        drain_lane(self, buffer->next_lane_to_drain);
        buffer->next_lane_to_drain = (buffer->next_lane_to_drain + 1) % buffer->lane_count;
    }
}

static void add_to_lane(flash_drive *self, buffered_unit *entry) {
    uint32_t index = lane_index_of(self, entry);
    write_lane *lane = &self->buffer.lanes[index];
    entry->state = UNIT_QUEUED;
    entry->from_byte = 0;
    entry->to_byte = self->ftl->layout.unit_bytes;
    entry->arrival = self->arrivals++;
    entry->gc_before_ns = die_gc_ns(&self->dies[index], now_of(self));
    self->buffer.parked_count -= parked_in(self, lane);
    fifo_push(&lane->units, entry);
    lane->count++;
    if (!can_linger(self, entry))
        lane->urgent = lane->count;
    self->buffer.parked_count += parked_in(self, lane);
    if (!self->dynamic && lane_is_ready(self, lane))
        note_work_for(self, &self->dies[index]);
    limit_parking(self);
}

static double rank_of(const buffered_unit *entry) {
    return entry->owner ? entry->owner->rank : 0;
}

/* With a cache, commands wait for room in it. Without one they wait here, so this is where ranks count. */
buffered_unit *buffer_next_in_lane(const flash_drive *self, write_lane *lane) {
    buffered_unit *best = fifo_first(&lane->units), *before_best = NULL;
    if (!UNLIKELY(self->front.ranks.is_on) || self->front.cache.size_bytes || !best)
        return best;
    for (buffered_unit *before = best, *entry; (entry = fifo_next(before)); before = entry) {
        if (rank_of(entry) < rank_of(best) && !entry->follows_another) {
            best = entry;
            before_best = before;
        }
    }
    fifo_insert_after(&lane->units, NULL, fifo_take_after(&lane->units, before_best));
    return best;
}

buffered_unit *buffer_take_from_lane(flash_drive *self, write_lane *lane) {
    buffered_unit *entry = buffer_next_in_lane(self, lane);
    fifo_pop(&lane->units);
    self->buffer.parked_count -= parked_in(self, lane);
    lane->count--;
    lane->urgent -= lane->urgent > 0;
    self->buffer.parked_count += parked_in(self, lane);
    entry->state = UNIT_PLACED;
    return entry;
}

static void read_old_data(flash_drive *self, buffered_unit *entry) {
    uint64_t start_bytes = entry->newest.key << self->ftl->layout.unit_shift;
    reader wants = {READER_BUFFER, entry};
    entry->needs_old_data = false;
    read_mapped(self, wants, start_bytes, start_bytes + entry->from_byte);
    read_mapped(self, wants, start_bytes + entry->to_byte, start_bytes + self->ftl->layout.unit_bytes);
    counters_of(self)->read_modify_writes += entry->parts_pending && !is_of_table(self, entry);
}

static void begin_filling(flash_drive *self, buffered_unit *entry) {
    uint64_t start_bytes = entry->newest.key << self->ftl->layout.unit_shift;
    entry->state = UNIT_FILLING;
    entry->needs_old_data = !is_whole(self, entry);
    if (self->map_cache && !is_of_table(self, entry))
        map_cache_look_up(self, (reader){READER_BUFFER, entry}, start_bytes, start_bytes);
}

/* Queues an entry if it waits for nothing more, and then the writes of its unit that are behind it. */
static void continue_filling(flash_drive *self, buffered_unit *entry) {
    while (entry && !entry->parts_pending) {
        if (entry->needs_old_data) {
            read_old_data(self, entry);
            continue;
        }
        add_to_lane(self, entry);
        entry = entry->next_write;
        if (entry)
            begin_filling(self, entry);
    }
}

void buffer_on_part_read(flash_drive *self, buffered_unit *entry, const die_delay *delay) {
    if (--entry->parts_pending)
        return;
    if (delay && entry->owner && entry->owner->attributed_ns < now_of(self))
        attribute_read(entry->owner, delay, now_of(self));
    continue_filling(self, entry);
}

static void release(flash_drive *self, buffered_unit *entry) {
    if (entry->state == UNIT_HELD) {
        TAILQ_REMOVE(&self->buffer.held, entry, held);
        self->buffer.held_count--;
    }
    begin_filling(self, entry);
    continue_filling(self, entry);
}

/* Overwrites data that has yet to be given a place. */
static void absorb(flash_drive *self, buffered_unit *entry, command *owner, uint32_t from_byte,
                   uint32_t to_byte) {
    bool joins = from_byte <= entry->to_byte && entry->from_byte <= to_byte;
    if (joins) {
        entry->from_byte = MIN(entry->from_byte, from_byte);
        entry->to_byte = MAX(entry->to_byte, to_byte);
    }
    entry->owner = owner ? owner : entry->owner;
    if (entry->state == UNIT_HELD && (!joins || is_whole(self, entry) || !can_linger(self, entry)))
        release(self, entry);
    else if (entry->state == UNIT_QUEUED && owner)
        drain_lane(self, lane_index_of(self, entry));
}

static void admit(flash_drive *self, buffered_unit *entry, buffered_unit *earlier) {
    write_buffer *buffer = &self->buffer;
    if (earlier && (earlier->state == UNIT_FILLING || earlier->state == UNIT_BEHIND)) {
        earlier->next_write = entry;
    } else if (is_whole(self, entry) || !can_linger(self, entry)) {
        release(self, entry);
    } else {
        entry->state = UNIT_HELD;
        TAILQ_INSERT_TAIL(&buffer->held, entry, held);
        if (++buffer->held_count > buffer->capacity_units / 4)
            release(self, TAILQ_FIRST(&buffer->held));
    }
}

static void store_unit(flash_drive *self, command *write, uint32_t unit, uint32_t from_byte,
                       uint32_t to_byte) {
    write_buffer *buffer = &self->buffer;
    controller *front = &self->front;
    command *owner = write && controller_must_wait(front, write) ? write : NULL;
    uint32_t host_bytes = write ? to_byte - from_byte : 0;
    uint64_t version = ++buffer->versions;
    OBSERVE(self->ftl->observer, .kind = NOTE_STORED, .unit = unit, .version = version);
    unit_map_prefetch(&self->ftl->map, unit);
    if (owner)
        owner->parts_pending++;
    buffered_unit *earlier = buffer_find(self, unit);
    bool is_absorbed = earlier && earlier->state != UNIT_PLACED && !(owner && earlier->owner);
    if (self->log)
        log_write(self->log, &(logged_write){unit, host_bytes, is_absorbed, !owner, front->rested_ns},
                  &front->base.error);
    if (is_absorbed) {
        earlier->discarded = false;
        earlier->version = version;
        earlier->host_bytes += host_bytes;
        controller_free_room(front, write ? self->ftl->layout.unit_bytes : 0);
        absorb(self, earlier, owner, from_byte, to_byte);
        return;
    }
    buffered_unit *entry = slab_take(&buffer->records, &front->base.error);
    if (!entry)
        return;
    *entry = (buffered_unit){.newest.key = unit,
                             .owner = owner,
                             .state = UNIT_BEHIND,
                             .follows_another = earlier != NULL,
                             .from_byte = from_byte,
                             .to_byte = to_byte,
                             .version = version,
                             .host_bytes = host_bytes};
    if (earlier) {
        /* The rest of the unit is in the earlier write. */
        entry->from_byte = 0;
        entry->to_byte = self->ftl->layout.unit_bytes;
        earlier->discarded = false;
        keyed_set_remove(&buffer->units, &earlier->newest);
    }
    if (write && controller_cache_is_volatile(front)) {
        entry->flush_epoch = write->flush_epoch;
        controller_hold_epoch(front, entry->flush_epoch);
    }
    keyed_set_add(&buffer->units, &entry->newest, &front->base.error);
    admit(self, entry, earlier);
}

void buffer_store(flash_drive *self, command *write, uint64_t offset_bytes, uint32_t size_bytes) {
    const flash_layout *layout = &self->ftl->layout;
    while (size_bytes) {
        uint32_t from_byte = offset_bytes & (layout->unit_bytes - 1),
                 part_bytes = MIN(size_bytes, layout->unit_bytes - from_byte);
        store_unit(self, write, (uint32_t)(offset_bytes >> layout->unit_shift), from_byte,
                   from_byte + part_bytes);
        offset_bytes += part_bytes;
        size_bytes -= part_bytes;
    }
}

void buffer_discard(flash_drive *self, uint32_t first_unit, uint32_t end_unit) {
    const keyed_set *units = &self->buffer.units;
    if (end_unit - first_unit <= units->bucket_count) {
        for (uint32_t unit = first_unit; unit < end_unit; unit++) {
            buffered_unit *entry = buffer_find(self, unit);
            if (entry)
                entry->discarded = true;
        }
        return;
    }
    for (size_t bucket = 0; units->count && bucket < units->bucket_count; bucket++)
        for (keyed_link *link = units->buckets[bucket]; link; link = link->next)
            KEYED_RECORD(link, buffered_unit, newest)->discarded |=
                first_unit <= link->key && link->key < end_unit;
}

void buffer_drain(flash_drive *self) {
    write_buffer *buffer = &self->buffer;
    if (self->log)
        log_emptied_cache(self->log);
    while (buffer->held_count)
        release(self, TAILQ_FIRST(&buffer->held));
    for (uint32_t index = 0; buffer->records.in_use && index < buffer->lane_count; index++)
        drain_lane(self, index);
}

void buffer_on_programmed(flash_drive *self, buffered_unit *entry, const flash_die *die, die_delay delay) {
    controller *front = &self->front;
    command *owner = entry->owner;
    keyed_set_remove(&self->buffer.units, &entry->newest);
    counters_of(self)->host_bytes_settled += entry->host_bytes;
    if (!is_of_table(self, entry)) {
        controller_free_room(front, self->ftl->layout.unit_bytes);
        if (controller_cache_is_volatile(front))
            controller_release_epoch(front, entry->flush_epoch);
    }
    if (owner && owner->parts_pending == 1) {
        attribute_span(owner, PART_FLASH, delay.cell_ns, now_of(self));
        attribute_span(owner, PART_CHANNEL, delay.channel_ns, now_of(self));
        if (self->dynamic)
            attribute_wait_for_writes(front, owner);
        else
            attribute_span(owner, PART_GC, die->gc_ns - entry->gc_before_ns, now_of(self));
    }
    slab_give(&self->buffer.records, entry);
    if (owner)
        controller_finish_write_part(front, owner);
    limit_parking(self);
}
