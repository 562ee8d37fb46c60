/* The controller's life cycle and its event loop. */
#include "device_models/csrc/controller/controller.h"

#include "common/csrc/fail.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_PIECE_BYTES = 128 << 10 };

bool controller_init(controller *self, const host_config *host, const firmware_config *firmware,
                     const cache_config *cache, uint32_t cache_grain_bytes, uint64_t seed) {
    self->host = *host;
    self->host.queues = MAX(host->queues, 1);
    self->base.queue_depth = host->queue_depth;
    self->base.backlog = host->queues > 1 ? REORDERED_BACKLOG : host->queue_depth;
    self->ranks.is_on = host->queues > 1 && host->arbitration != ARBITRATION_ROUND_ROBIN;
    self->commands.record_bytes = sizeof(command);
    firmware_init(&self->firmware, firmware, cache_grain_bytes, seed);
    self->to_host = self->own_wire_from_host = wire_of(host->bytes_per_s);
    self->from_host = host->interface == INTERFACE_SATA ? &self->to_host : &self->own_wire_from_host;
    self->write_ns_per_byte = MAX(self->to_host.ns_per_byte, wire_of(host->write_bytes_per_s).ns_per_byte);
    self->cache = *cache;
    self->cache_grain_bytes = cache_grain_bytes;
    self->cache_free_bytes = cache->size_bytes;
    /* A medium may hold back data in three quarters of the cache, so a piece must fit in the last quarter. */
    uint32_t piece_bytes = (uint32_t)MIN(cache->size_bytes / 4, (uint64_t)LARGEST_PIECE_BYTES);
    self->piece_limit_bytes = MAX(piece_bytes - piece_bytes % cache_grain_bytes, cache_grain_bytes);
    self->writes_in_epoch = allocate(host->queue_depth + 1, sizeof *self->writes_in_epoch, &self->base.error);
    return self->writes_in_epoch != NULL;
}

void controller_free(controller *self) {
    event_queue_free(&self->events);
    slab_free(&self->commands);
    free(self->writes_in_epoch);
}

/* Starts whatever has become possible. Doing it here means that the medium is never re-entered. */
static void make_progress(controller *self) {
    if (fifo_first(&self->intake) || fifo_first(&self->flushes))
        continue_writes(self);
    if (self->waiting)
        admit_commands(self);
}

__attribute__((flatten)) bool controller_submit(device *drive, const block_request *request, uint64_t tag) {
    return controller_submit_judged((controller *)drive, request, tag, (command_verdict){0});
}

bool controller_submit_judged(controller *self, const block_request *request, uint64_t tag,
                              command_verdict verdict) {
    device *drive = &self->base;
    command *added = slab_take(&self->commands, &drive->error);
    if (!added)
        return false;
    *added =
        (command){.request = *request, .tag = tag, .attributed_ns = request->time_ns, .verdict = verdict};
    fifo_push(&self->host_queues[self->host.queues > 1 ? request->queue % self->host.queues : 0], added);
    self->waiting++;
    if (UNLIKELY(self->idle))
        self->rested_ns += MAX(drive->now_ns - self->last_busy_ns - self->idle_after_ns, 0);
    self->idle = false;
    admit_commands(self);
    return drive->error.kind == ERROR_NONE;
}

int64_t controller_next_event_ns(const device *drive) {
    const controller *self = (const controller *)drive;
    return fifo_first(&self->finished) ? drive->now_ns : event_queue_next_ns(&self->events);
}

void controller_watch_for_idleness(controller *self) {
    self->last_busy_ns = self->base.now_ns;
    if (!self->idle_timer_set)
        schedule(self, self->last_busy_ns + self->idle_after_ns, EVENT_IDLE_DUE, NULL);
    self->idle_timer_set = true;
}

static void on_idle_due(controller *self) {
    int64_t due_ns = self->last_busy_ns + self->idle_after_ns;
    self->idle_timer_set = !self->admitted && due_ns > self->base.now_ns;
    if (self->idle_timer_set) {
        schedule(self, due_ns, EVENT_IDLE_DUE, NULL);
    } else if (!self->admitted) {
        self->idle = true;
        self->medium->on_idle(self);
    }
}

static void run_next_event(controller *self) {
    event due = event_queue_pop(&self->events);
    unsigned kind = event_kind(&due);
    self->base.now_ns = due.time_ns;
    if (kind >= FIRST_MEDIUM_EVENT)
        self->medium->on_event(self, &due);
    else if (kind == EVENT_COMMAND_DONE)
        finish_command(self, due.subject);
    else if (kind == EVENT_FIRMWARE_DONE)
        on_firmware_done(self, due.subject);
    else if (kind == EVENT_DATA_RECEIVED)
        on_data_received(self, due.subject);
    else if (kind == EVENT_IDLE_DUE)
        on_idle_due(self);
    else if (kind == EVENT_LINK_FREE)
        on_link_free(self);
    else
        self->ranks.awaits_processor = false;
    make_progress(self);
}

__attribute__((flatten)) bool controller_advance(device *drive, int64_t until_ns,
                                                 device_completion *completion) {
    controller *self = (controller *)drive;
    while (!fifo_first(&self->finished)) {
        if (!self->events.count || event_queue_next_ns(&self->events) > until_ns ||
            drive->error.kind != ERROR_NONE)
            return false;
        run_next_event(self);
    }
    command *done = fifo_pop(&self->finished);
    completion->request = done->request;
    completion->tag = done->tag;
    completion->status = done->verdict.status;
    completion->result = done->verdict.result;
    completion->completed_ns = drive->now_ns;
    memcpy(completion->part_ns, done->part_ns, sizeof done->part_ns);
    slab_give(&self->commands, done);
    return true;
}

static void add_usage(usage_list *list, resource_kind kind, int64_t busy_ns) {
    usage_add(list, (resource_usage){.kind = kind, .busy_ns = busy_ns});
}

void controller_read_usage(const controller *self, int64_t now_ns, usage_list *list) {
    if (self->host.interface == INTERFACE_SATA) {
        add_usage(list, RESOURCE_LINK, wire_busy_ns(&self->to_host, now_ns));
    } else {
        add_usage(list, RESOURCE_LINK_TO_HOST, wire_busy_ns(&self->to_host, now_ns));
        add_usage(list, RESOURCE_LINK_FROM_HOST, wire_busy_ns(self->from_host, now_ns));
    }
    if (firmware_has_ceiling(&self->firmware))
        add_usage(list, RESOURCE_FIRMWARE, wire_busy_ns(&self->firmware.processor, now_ns));
    if (self->cache.size_bytes)
        add_usage(list, RESOURCE_WRITE_CACHE, stopwatch_read_ns(&self->cache_full, now_ns));
    add_usage(list, RESOURCE_COMMAND_QUEUE, stopwatch_read_ns(&self->queue_full, now_ns));
    add_usage(list, RESOURCE_DRIVE, stopwatch_read_ns(&self->active, now_ns));
}
