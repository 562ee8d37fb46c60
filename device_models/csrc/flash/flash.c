/* The flash drive as a medium behind a controller: its life cycle, and the calls that reach it. */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/drive.h"
#include "device_models/csrc/flash/ftl/ageing.h"
#include "device_models/csrc/flash/ftl/saved_state.h"
#include "device_models/csrc/flash/ftl/starting_state.h"

#include <stdlib.h>

static void store(controller *front, command *write, uint64_t offset_bytes, uint32_t size_bytes) {
    flash_drive *self = (flash_drive *)front;
    offset_bytes += self->table_bytes;
    if (self->ahead)
        read_ahead_forget(self->ahead, offset_bytes, offset_bytes + size_bytes);
    buffer_store(self, write, offset_bytes, size_bytes);
    start_dies(self);
}

static void discard_whole_units(controller *front, uint64_t offset_bytes, uint64_t size_bytes) {
    flash_drive *self = (flash_drive *)front;
    const flash_layout *layout = &self->ftl->layout;
    offset_bytes += self->table_bytes;
    uint32_t first_unit = (uint32_t)divide_up(offset_bytes, layout->unit_bytes);
    uint32_t end_unit = (uint32_t)((offset_bytes + size_bytes) >> layout->unit_shift);
    if (first_unit >= end_unit)
        return;
    OBSERVE(self->ftl->observer, .kind = NOTE_DISCARDED, .unit = first_unit, .count = end_unit - first_unit);
    if (self->ahead)
        read_ahead_forget(self->ahead, offset_bytes, offset_bytes + size_bytes);
    if (self->log)
        log_discard(self->log, first_unit, end_unit, &front->base.error);
    buffer_discard(self, first_unit, end_unit);
    ftl_discard(self->ftl, first_unit, end_unit);
    /* A die that was too full for the waiting writes may now have room. */
    start_dies(self);
}

static void drain_cache(controller *front) {
    buffer_drain((flash_drive *)front);
    start_dies((flash_drive *)front);
}

static void on_idle(controller *front) {
    flash_drive *self = (flash_drive *)front;
    /* The cache's last writes go first, or the lowest die would take them at every rest, and fill up. */
    drain_cache(front);
    for (uint32_t die = 0; self->has_idle_gc && die < self->ftl->layout.dies; die++)
        note_work_for(self, &self->dies[die]);
    start_dies(self);
}

static bool flash_preload(device *drive, uint64_t offset_bytes, uint64_t size_bytes) {
    const flash_drive *self = (flash_drive *)drive;
    uint64_t first_unit = (self->table_bytes + offset_bytes) >> self->ftl->layout.unit_shift;
    uint64_t end_unit =
        divide_up(self->table_bytes + offset_bytes + size_bytes, self->ftl->layout.unit_bytes);
    return preload_units(self->ftl, (uint32_t)first_unit, (uint32_t)(end_unit - first_unit)) &&
           (!self->starts_rested || rest_drive(self->ftl));
}

void flash_preload_only_gaps(device *drive) {
    ((flash_drive *)drive)->ftl->preloads_only_gaps = true;
}

static void flash_prefetch(const device *drive, uint64_t offset_bytes) {
    const flash_drive *self = (const flash_drive *)drive;
    unit_map_prefetch(&self->ftl->map,
                      (uint32_t)((self->table_bytes + offset_bytes) >> self->ftl->layout.unit_shift));
}

static void flash_read_usage(const device *drive, int64_t now_ns, usage_list *list) {
    const flash_drive *self = (const flash_drive *)drive;
    const flash_layout *layout = &self->ftl->layout;
    controller_read_usage(&self->front, now_ns, list);
    for (uint32_t channel = 0; channel < layout->channels.value; channel++)
        usage_add(list, (resource_usage){RESOURCE_CHANNEL, channel, 0,
                                         wire_busy_ns(&self->channels[channel], now_ns), 0});
    for (const flash_die *die = self->dies; die < self->dies + layout->dies; die++) {
        division place = divide(die->index, layout->channels);
        int64_t busy_ns = die->busy_ns + (die->running ? now_ns - die->started_ns : 0);
        usage_add(list, (resource_usage){RESOURCE_DIE, place.remainder, place.quotient, busy_ns,
                                         die_gc_ns(die, now_ns)});
    }
}

void flash_read_wear(const device *drive, wear_summary *wear) {
    ftl_read_wear(((const flash_drive *)drive)->ftl, wear);
}

bool flash_save(device *drive, state_transfer write_state, error_report *error) {
    flash_drive *self = (flash_drive *)drive;
    if (self->front.admitted || self->front.waiting)
        return FAIL_INPUT(error, "a drive cannot be saved while it has commands");
    bool has_idle_gc = self->has_idle_gc;
    self->has_idle_gc = false;
    self->front.idle = true;
    drain_cache(&self->front);
    device_completion unclaimed;
    advance_result result = ADVANCE_COMPLETED;
    while (result == ADVANCE_COMPLETED)
        result = device_advance(drive, NEVER_NS, &unclaimed, error);
    self->has_idle_gc = has_idle_gc;
    return result != ADVANCE_FAILED && (ftl_save(self->ftl, write_state) || FAIL_FROM(error, &drive->error));
}

static void flash_close(device *drive) {
    flash_drive *self = (flash_drive *)drive;
    controller_free(&self->front);
    ftl_close(self->ftl);
    buffer_free(&self->buffer);
    write_log_close(self->log);
    map_cache_close(self->map_cache);
    read_ahead_close(self->ahead);
    slab_free(&self->ops);
    slab_free(&self->tickets);
    free(self->channels);
    free(self->dies);
    free(self->packages);
    free(self->idle_ring);
    free(self);
}

static bool build_dies(flash_drive *self, const flash_config *config) {
    error_report *error = &self->front.base.error;
    const flash_layout *layout = &self->ftl->layout;
    uint32_t packages = config->geometry.channels * config->geometry.packages;
    self->channels = allocate(layout->channels.value, sizeof *self->channels, error);
    self->dies = allocate(layout->dies, sizeof *self->dies, error);
    self->packages = allocate(packages, sizeof *self->packages, error);
    self->idle_ring = allocate(layout->dies, sizeof *self->idle_ring, error);
    if (!self->channels || !self->dies || !self->packages || !self->idle_ring)
        return false;
    for (uint32_t channel = 0; channel < layout->channels.value; channel++)
        self->channels[channel] = wire_of(config->channel.bytes_per_s);
    for (uint32_t die = 0; die < layout->dies; die++) {
        self->dies[die] =
            (flash_die){.index = die,
                        .lane = &self->buffer.lanes[self->dynamic ? 0 : die],
                        .channel = &self->channels[divide(die, layout->channels).remainder],
                        .package = config->flash.interleave ? NULL : &self->packages[die % packages],
                        .listed_as_idle = self->dynamic};
        self->idle_ring[die] = die;
    }
    self->idle_count = self->dynamic ? layout->dies : 0;
    return true;
}

static bool set_contents(flash_drive *self, drive_state state, const flash_start *start) {
    self->starts_aged = state != STATE_FRESH && state != STATE_FILLED;
    if (!start->read_state) {
        self->starts_rested = state == STATE_RESTED;
        return !self->starts_aged || age_drive(self->ftl, start, self->starts_rested);
    }
    if (!ftl_restore(self->ftl, start))
        return false;
    self->starts_aged |= has_aged_itself(self->ftl);
    return true;
}

static bool build(flash_drive *self, const flash_config *config, const flash_start *start) {
    static const medium_ops restless = {start_host_read,     store,       on_die_event,
                                        discard_whole_units, drain_cache, NULL};
    static const medium_ops resting = {start_host_read,     store,       on_die_event,
                                       discard_whole_units, drain_cache, on_idle};
    controller *front = &self->front;
    error_report *error = &front->base.error;
    flash_layout layout;
    if (!layout_init(&layout, config, error) ||
        !controller_init(front, &config->host, &config->firmware, &config->cache, layout.unit_bytes,
                         start->seed))
        return false;
    front->base.capacity_bytes = flash_capacity_bytes(config, error);
    self->table_bytes = (uint64_t)layout.table_units << layout.unit_shift;
    self->seed = start->seed;
    self->chip = config->flash;
    self->dynamic = config->ftl.placement == PLACEMENT_DYNAMIC;
    self->has_idle_gc =
        config->ftl.idle_free_blocks || config->ftl.idle_free_share > 0 || config->slc_cache.size_bytes;
    self->ops.record_bytes = sizeof(flash_op);
    self->tickets.record_bytes = sizeof(ticket);
    cell_times_init(&self->times, config, &layout, start->seed);
    front->medium = self->has_idle_gc || config->cache.size_bytes ? &resting : &restless;
    front->idle_after_ns = config->ftl.idle_after_ns;
    if (self->has_idle_gc)
        controller_watch_for_idleness(front);
    self->ftl = ftl_open(&layout, &config->ftl, start, error);
    if (!self->ftl || !buffer_init(self) || !build_dies(self, config))
        return false;
    self->map_cache = config->ftl.map_cache_bytes ? map_cache_open(self->ftl, error) : NULL;
    self->ahead = config->cache.read_ahead_bytes ? read_ahead_open(error) : NULL;
    if (start->logging != LOG_NOTHING)
        self->log = write_log_open(self->ftl, start->logging, self->buffer.capacity_units, error);
    return error->kind == ERROR_NONE && set_contents(self, config->state, start);
}

device *flash_open(const flash_config *config, const flash_start *start, error_report *error) {
    static const device_ops ops = {
        controller_submit, controller_next_event_ns, controller_advance, flash_close,
        flash_preload,     flash_read_usage,         flash_prefetch};
    flash_drive *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->front.base.ops = &ops;
    if (build(self, config, start))
        return &self->front.base;
    FAIL_FROM(error, &self->front.base.error);
    flash_close(&self->front.base);
    return NULL;
}
