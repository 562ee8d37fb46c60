/*
 * The flash drive: the medium behind a controller. This file builds it from its parts, and hands them the
 * controller's calls. A part calls only those listed below it.
 *
 *   host_reads     serves the host's read commands
 *   read_ahead     prefetches for sequential reads
 *   map_cache      loads lines of the map, where that is not all in memory
 *   mapped_reads   finds each unit of a read: in the write buffer, in flash or nowhere
 *   write_buffer   holds written data until it is programmed
 *   dies           runs operations on the dies and channels, in time
 *   die_queue      chooses a die's next operation, among die_choices, and has die_plans ask the FTL for more
 *   write_lanes    holds the writes that wait for a die
 *   ftl/           maps units to slots and collects garbage, with no notion of time
 *   policies       decides, through one table, which stream, die and victim
 *
 * A part reports upwards only through callbacks that it is handed: a `reader` (reader.h) with each read, the
 * two listeners of dies.h, and the `map_listener` of write_buffer.h. layout.h defines the terms.
 *
 * The parts use the FTL's addresses, which are the host's plus `table_bytes`.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/drive.h"
#include "device_models/csrc/flash/ftl/ageing.h"
#include "device_models/csrc/flash/ftl/saved_state.h"
#include "device_models/csrc/flash/ftl/starting_state.h"

#include <stdlib.h>
#include <string.h>

__attribute__((flatten)) static void start_read(controller *front, command *read) {
    flash_drive *self = (flash_drive *)front;
    host_reads_add(&self->reads, read, self->table_bytes + read->request.offset_bytes);
    dies_start(&self->dies);
}

static void store(controller *front, command *write, uint64_t offset_bytes, uint32_t size_bytes) {
    flash_drive *self = (flash_drive *)front;
    offset_bytes += self->table_bytes;
    if (self->ahead)
        read_ahead_invalidate(self->ahead, offset_bytes, offset_bytes + size_bytes);
    buffer_store(&self->buffer, write, offset_bytes, size_bytes);
    dies_start(&self->dies);
}

static void discard_whole_units(controller *front, uint64_t offset_bytes, uint64_t size_bytes) {
    flash_drive *self = (flash_drive *)front;
    const flash_layout *layout = &self->ftl->layout;
    offset_bytes += self->table_bytes;
    uint64_t first_unit = divide_up(offset_bytes, layout->unit_bytes);
    uint64_t end_unit = (offset_bytes + size_bytes) >> layout->unit_shift;
    if (first_unit >= end_unit)
        return;
    OBSERVE(self->ftl->observer, .kind = NOTE_DISCARDED, .unit = first_unit, .count = end_unit - first_unit);
    if (self->ahead)
        read_ahead_invalidate(self->ahead, offset_bytes, offset_bytes + size_bytes);
    if (self->log)
        log_discard(self->log, first_unit, end_unit, &front->base.error);
    buffer_discard(&self->buffer, first_unit, end_unit);
    policy_on_discard(self->ftl, first_unit, end_unit);
    ftl_discard(self->ftl, first_unit, end_unit);
    /* A die that was too full for the waiting writes may now have room. */
    dies_start(&self->dies);
}

__attribute__((flatten)) static void on_event(controller *front, const event *due) {
    dies_on_event(&((flash_drive *)front)->dies, due);
}

static void drain_cache(controller *front) {
    flash_drive *self = (flash_drive *)front;
    buffer_drain(&self->buffer);
    dies_start(&self->dies);
}

static void on_idle(controller *front) {
    flash_drive *self = (flash_drive *)front;
    /* The cache drains before all dies wake, or die 0 would take its last writes every time, and fill up. */
    drain_cache(front);
    dies_wake_for_idle_gc(&self->dies);
    dies_start(&self->dies);
}

static bool flash_preload(device *drive, uint64_t offset_bytes, uint64_t size_bytes) {
    const flash_drive *self = (flash_drive *)drive;
    uint64_t first_unit = (self->table_bytes + offset_bytes) >> self->ftl->layout.unit_shift;
    uint64_t end_unit =
        divide_up(self->table_bytes + offset_bytes + size_bytes, self->ftl->layout.unit_bytes);
    /* What the policy does before the clock starts is not counted. */
    uint64_t counters[SSDTWIN_MAX_COUNTERS];
    memcpy(counters, self->ftl->policy.counters, sizeof counters);
    bool ok = preload_units(self->ftl, first_unit, end_unit - first_unit) &&
              (!self->rests_after_preload || rest_drive(self->ftl));
    memcpy(self->ftl->policy.counters, counters, sizeof counters);
    return ok;
}

void flash_preload_only_gaps(device *drive) {
    ((flash_drive *)drive)->ftl->preloads_only_gaps = true;
}

static void flash_prefetch(device *drive, const block_request *request) {
    flash_drive *self = (flash_drive *)drive;
    uint64_t unit = (self->table_bytes + request->offset_bytes) >> self->ftl->layout.unit_shift;
    unit_map_prefetch(&self->ftl->map, unit);
    if (request->op == OP_WRITE) {
        ftl_prefetch_rewrite(self->ftl, self->prefetched_unit);
        self->prefetched_unit = unit;
        if (self->log)
            prefetch(log_cache_cell(self->log, unit));
    }
}

static void flash_read_usage(const device *drive, int64_t now_ns, usage_list *list) {
    const flash_drive *self = (const flash_drive *)drive;
    controller_read_usage(&self->front, now_ns, list);
    dies_read_usage(&self->dies, now_ns, list);
}

bool flash_check_memory(const device *drive, uint64_t written_bytes, error_report *error) {
    const ftl *tables = ((const flash_drive *)drive)->ftl;
    double share = MIN((double)written_bytes / (double)drive->capacity_bytes, 1);
    return ftl_check_memory(tables, (uint64_t)(share * (double)ftl_full_table_bytes(tables))) ||
           FAIL_FROM(error, &drive->error);
}

void flash_read_wear(const device *drive, wear_summary *wear) {
    ftl_read_wear(((const flash_drive *)drive)->ftl, wear);
}

void flash_read_accounts(const device *drive, write_accounts *accounts) {
    const write_accounts *kept = ((const flash_drive *)drive)->ftl->accounts;
    *accounts = kept ? *kept : (write_accounts){0};
}

const uint64_t *flash_policy_counters(const device *drive) {
    return ((const flash_drive *)drive)->ftl->policy.counters;
}

bool flash_policy_starts_afresh(const device *drive) {
    return ((const flash_drive *)drive)->ftl->policy.starts_afresh;
}

bool flash_save(device *drive, state_transfer write_state, error_report *error) {
    flash_drive *self = (flash_drive *)drive;
    if (self->front.admitted || self->front.waiting)
        return FAIL_INPUT(error, "a drive cannot be saved while it has commands");
    bool has_idle_gc = self->dies.scheduler.has_idle_gc;
    self->dies.scheduler.has_idle_gc = false;
    self->front.idle = true;
    drain_cache(&self->front);
    device_completion unclaimed;
    advance_result result = ADVANCE_COMPLETED;
    while (result == ADVANCE_COMPLETED)
        result = device_advance(drive, NEVER_NS, &unclaimed, error);
    self->dies.scheduler.has_idle_gc = has_idle_gc;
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
    dies_free(&self->dies);
    free(self);
}

static bool set_contents(flash_drive *self, drive_state state, const flash_start *start) {
    self->starts_aged = state != STATE_FRESH && state != STATE_FILLED;
    if (!start->read_state) {
        self->starts_rested = state == STATE_RESTED || state == STATE_SETTLED;
        self->rests_after_preload = state == STATE_RESTED;
        const ftl *original = start->aged_original ? ((const flash_drive *)start->aged_original)->ftl : NULL;
        return !self->starts_aged || age_drive(self->ftl, start, self->starts_rested, original);
    }
    if (!ftl_restore(self->ftl, start))
        return false;
    self->starts_aged |= has_aged_itself(self->ftl);
    self->starts_rested = has_erased_blocks_in_hand(self->ftl);
    return true;
}

static bool build(flash_drive *self, const flash_config *config, const flash_start *start) {
    /* Watching for idleness costs events, so a drive with nothing to do when idle has no `on_idle`. */
    static const medium_ops without_idle_work = {start_read,  store, on_event, discard_whole_units,
                                                 drain_cache, NULL,  NULL};
    static const medium_ops with_idle_work = {start_read,  store,   on_event, discard_whole_units,
                                              drain_cache, on_idle, NULL};
    controller *front = &self->front;
    error_report *error = &front->base.error;
    flash_layout layout;
    if (!layout_init(&layout, config, start->plugin.table, error) ||
        !controller_init(front, &config->host, &config->firmware, &config->cache, layout.unit_bytes,
                         start->seed))
        return false;
    front->base.capacity_bytes = flash_capacity_bytes(config, start->plugin.table, error);
    self->table_bytes = layout_table_bytes(&layout);
    self->seed = start->seed;
    self->ftl = ftl_open(&layout, &config->ftl, start, error);
    if (!self->ftl || !dies_init(&self->dies, front, self->ftl, config, start->seed))
        return false;
    activity_init(&self->activity, &self->dies);
    buffer_init(&self->buffer, &self->dies);
    self->map_cache = config->ftl.map_cache_bytes ? map_cache_open(&self->buffer) : NULL;
    self->ahead = config->cache.read_ahead_bytes ? read_ahead_open(&self->buffer, self->map_cache) : NULL;
    self->reads = host_reads_of(&self->buffer, self->map_cache, self->ahead);
    if (start->logging != LOG_NOTHING)
        self->buffer.log = self->log =
            write_log_open(self->ftl, start->logging, self->buffer.capacity_units, error);
    front->medium =
        self->dies.scheduler.has_idle_gc || config->cache.size_bytes ? &with_idle_work : &without_idle_work;
    front->idle_after_ns = config->ftl.idle_after_ns;
    if (self->dies.scheduler.has_idle_gc)
        controller_watch_for_idleness(front);
    bool ok = error->kind == ERROR_NONE && set_contents(self, config->state, start);
    ftl_forget_counts(self->ftl);
    return ok && error->kind == ERROR_NONE;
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
