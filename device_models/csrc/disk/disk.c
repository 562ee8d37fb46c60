/*
 * The hard disk as a medium. The arm does one job at a time: a command's read, or a piece of written data. It
 * chooses among those that the host waits for, then among cached writes, and with nothing to do it reads
 * ahead.
 */
#include "common/csrc/fail.h"
#include "common/csrc/keyed_set.h"
#include "device_models/csrc/controller/controller.h"
#include "device_models/csrc/disk/mechanics.h"

#include <stdlib.h>

enum { READ_PIECE_BYTES = 128 << 10, AHEAD_PIECE_BYTES = 32 << 10, SEGMENTS = 8 };
/* The arm chooses among this many of the oldest jobs, and passes over the very oldest only so often. */
enum { WINDOW_JOBS = 64, MOST_TIMES_PASSED_OVER = 256 };

typedef struct {
    fifo_link link;
    keyed_link in_cache; /* by offset */
    command *owner;      /* NULL for a cached write */
    bool is_read;
    uint64_t offset_bytes, end_bytes;
    int64_t place_ns;
    uint32_t flush_epoch, times_passed_over;
    int64_t seek_ns, rotation_ns, media_ns;
} disk_job;

/* Data read ahead: the buffer holds [start, end), and wants everything up to `goal`. */
typedef struct {
    uint64_t start_bytes, end_bytes, goal_bytes, last_use;
} segment;

typedef struct {
    controller front;
    disk_mechanics mechanics;
    disk_order order;
    slab jobs;
    fifo awaited, cached;
    keyed_set cached_by_offset;
    disk_job *running;
    segment segments[SEGMENTS], *ahead; /* the last one used */
    bool reading_ahead;
    uint64_t uses, live_event, piece_end_bytes;
    int64_t head_place_ns, piece_start_ns;
    stopwatch arm;
} disk_drive;

/* Starts the arm on [offset, end). The time that takes is attributed to the job, if there is one. */
static void start_piece(disk_drive *self, uint64_t offset_bytes, uint64_t end_bytes, disk_job *job) {
    const disk_mechanics *disk = &self->mechanics;
    int64_t now_ns = self->front.base.now_ns, place_ns = mechanics_place_ns(disk, offset_bytes);
    int64_t seek_ns = mechanics_seek_ns(disk, self->head_place_ns, place_ns, job && !job->is_read);
    int64_t rotation_ns = mechanics_rotation_ns(disk, place_ns, now_ns + seek_ns);
    self->head_place_ns = mechanics_place_ns(disk, end_bytes);
    self->piece_end_bytes = end_bytes;
    self->piece_start_ns = now_ns + seek_ns + rotation_ns;
    self->front.base.counters.seeks += seek_ns > 0;
    if (job) {
        job->seek_ns += seek_ns;
        job->rotation_ns += rotation_ns;
        job->media_ns += self->head_place_ns - place_ns;
    }
    self->live_event = schedule(&self->front, self->piece_start_ns + self->head_place_ns - place_ns,
                                FIRST_MEDIUM_EVENT, NULL);
}

static void continue_job(disk_drive *self, disk_job *job) {
    uint64_t end_bytes =
        job->is_read ? MIN(job->end_bytes, job->offset_bytes + READ_PIECE_BYTES) : job->end_bytes;
    start_piece(self, job->offset_bytes, end_bytes, job);
}

static segment *segment_at(disk_drive *self, uint64_t offset_bytes) {
    segment *best = NULL;
    for (segment *at = self->segments; at < self->segments + SEGMENTS; at++)
        if (at->last_use && at->start_bytes <= offset_bytes && offset_bytes <= at->end_bytes &&
            (!best || at->end_bytes > best->end_bytes))
            best = at;
    return best;
}

static void want_data_after(disk_drive *self, segment *used, uint64_t end_bytes) {
    used->start_bytes = end_bytes;
    used->end_bytes = MAX(used->end_bytes, end_bytes);
    used->goal_bytes = MIN(end_bytes + self->front.cache.read_ahead_bytes, self->front.base.capacity_bytes);
    used->last_use = ++self->uses;
    if (!self->reading_ahead)
        self->ahead = used;
}

/* Sends the start of a read if it was read ahead. True if that was all of it, which ends the job. */
static bool send_from_buffer(disk_drive *self, disk_job *job) {
    segment *holder = segment_at(self, job->offset_bytes);
    if (!holder || holder->end_bytes == job->offset_bytes)
        return false;
    uint32_t size_bytes = (uint32_t)(MIN(holder->end_bytes, job->end_bytes) - job->offset_bytes);
    job->offset_bytes += size_bytes;
    job->place_ns = mechanics_place_ns(&self->mechanics, job->offset_bytes);
    want_data_after(self, holder, job->offset_bytes);
    self->front.base.counters.read_ahead_bytes_read += size_bytes;
    bool whole = job->offset_bytes == job->end_bytes;
    job->owner->parts_pending += !whole;
    controller_send(&self->front, job->owner, size_bytes);
    if (whole)
        slab_give(&self->jobs, job);
    return whole;
}

typedef struct {
    fifo *list;
    disk_job *before;
    int64_t cost_ns;
} choice;

static bool was_just_read_ahead(const disk_drive *self, const disk_job *job) {
    return job->is_read && self->ahead && self->ahead->start_bytes <= job->offset_bytes &&
           job->offset_bytes < self->ahead->end_bytes;
}

static void consider(const disk_drive *self, fifo *list, choice *best) {
    disk_job *before = NULL, *job = fifo_first(list);
    bool forced = job && (self->order == ORDER_FIFO || ++job->times_passed_over > MOST_TIMES_PASSED_OVER);
    for (int seen = 0; job && seen < WINDOW_JOBS; seen++, before = job, job = fifo_next(job)) {
        bool is_next = forced || was_just_read_ahead(self, job);
        int64_t cost_ns =
            is_next ? -1
                    : mechanics_seek_ns(&self->mechanics, self->head_place_ns, job->place_ns, !job->is_read);
        if (!is_next && self->order == ORDER_SHORTEST_ACCESS && cost_ns < best->cost_ns)
            cost_ns +=
                mechanics_rotation_ns(&self->mechanics, job->place_ns, self->front.base.now_ns + cost_ns);
        if (cost_ns < best->cost_ns)
            *best = (choice){list, before, cost_ns};
    }
}

static disk_job *choose_job(disk_drive *self) {
    choice best = {.cost_ns = NEVER_NS};
    consider(self, &self->awaited, &best);
    if (!best.list || fifo_first(&self->front.flushes) || self->front.cache_full.holders)
        consider(self, &self->cached, &best);
    return best.list ? fifo_take_after(best.list, best.before) : NULL;
}

static void start_arm(disk_drive *self) {
    if (self->running || self->reading_ahead)
        return;
    do
        self->running = choose_job(self);
    while (self->running && self->running->is_read && send_from_buffer(self, self->running));
    const segment *ahead = self->ahead;
    self->reading_ahead = !self->running && ahead && ahead->end_bytes < ahead->goal_bytes;
    if (self->running)
        continue_job(self, self->running);
    else if (self->reading_ahead)
        start_piece(self, ahead->end_bytes, MIN(ahead->goal_bytes, ahead->end_bytes + AHEAD_PIECE_BYTES),
                    NULL);
    bool busy = self->running || self->reading_ahead;
    if (busy != (self->arm.holders > 0))
        (busy ? stopwatch_hold : stopwatch_release)(&self->front.active, self->front.base.now_ns);
    stopwatch_set(&self->arm, busy, self->front.base.now_ns);
}

static void queue_job(disk_drive *self, disk_job *job) {
    fifo_push(job->owner ? &self->awaited : &self->cached, job);
    /* Read-ahead stops at once for any job, except a read of the data that it is prefetching. */
    if (self->reading_ahead && !(job->is_read && self->ahead->end_bytes <= job->offset_bytes &&
                                 job->offset_bytes <= self->ahead->goal_bytes))
        self->reading_ahead = false;
    start_arm(self);
}

static disk_job *new_job(disk_drive *self, command *owner, uint64_t offset_bytes, uint64_t size_bytes) {
    disk_job *job = slab_take(&self->jobs, &self->front.base.error);
    if (job)
        *job = (disk_job){.in_cache.key = offset_bytes,
                          .owner = owner,
                          .offset_bytes = offset_bytes,
                          .end_bytes = offset_bytes + size_bytes,
                          .place_ns = mechanics_place_ns(&self->mechanics, offset_bytes)};
    return job;
}

static void start_read(controller *front, command *read) {
    disk_drive *self = (disk_drive *)front;
    const block_request *request = &read->request;
    read->parts_pending = 1;
    const disk_job *cached =
        KEYED_RECORD(keyed_set_find(&self->cached_by_offset, request->offset_bytes), disk_job, in_cache);
    if (cached && cached->end_bytes >= request->offset_bytes + request->size_bytes) {
        front->base.counters.buffer_bytes_read += request->size_bytes;
        controller_send(front, read, (uint32_t)request->size_bytes);
        return;
    }
    disk_job *job = new_job(self, read, request->offset_bytes, request->size_bytes);
    if (!job)
        return;
    job->is_read = true;
    if (send_from_buffer(self, job))
        start_arm(self);
    else
        queue_job(self, job);
}

static void store(controller *front, command *write, uint64_t offset_bytes, uint32_t size_bytes) {
    disk_drive *self = (disk_drive *)front;
    disk_job *job =
        new_job(self, controller_must_wait(front, write) ? write : NULL, offset_bytes, size_bytes);
    if (!job)
        return;
    for (segment *at = self->segments; at < self->segments + SEGMENTS; at++)
        if (offset_bytes < at->goal_bytes && at->start_bytes < job->end_bytes)
            *at = (segment){0};
    write->parts_pending += job->owner != NULL;
    job->flush_epoch = write->flush_epoch;
    if (controller_cache_is_volatile(front))
        controller_hold_epoch(front, job->flush_epoch);
    if (!job->owner && !keyed_set_find(&self->cached_by_offset, offset_bytes))
        keyed_set_add(&self->cached_by_offset, &job->in_cache, &front->base.error);
    queue_job(self, job);
}

static void explain_job(const disk_job *job, int64_t now_ns) {
    attribute_span(job->owner, PART_MEDIA, job->media_ns, now_ns);
    attribute_span(job->owner, PART_ROTATION, job->rotation_ns, now_ns);
    attribute_span(job->owner, PART_SEEK, job->seek_ns, now_ns);
}

static void finish_write(disk_drive *self, disk_job *job) {
    controller *front = &self->front;
    front->base.counters.host_bytes_settled += job->end_bytes - job->offset_bytes;
    keyed_set_remove(&self->cached_by_offset, &job->in_cache);
    controller_free_room(front, round_up(job->end_bytes, SECTOR_BYTES) -
                                    job->offset_bytes / SECTOR_BYTES * SECTOR_BYTES);
    if (controller_cache_is_volatile(front))
        controller_release_epoch(front, job->flush_epoch);
    if (job->owner) {
        if (job->owner->attributed_ns < front->base.now_ns)
            explain_job(job, front->base.now_ns);
        controller_finish_write_part(front, job->owner);
    }
}

static segment *segment_for(disk_drive *self, uint64_t offset_bytes) {
    segment *found = segment_at(self, offset_bytes);
    if (found)
        return found;
    found = self->segments;
    for (segment *at = self->segments; at < self->segments + SEGMENTS; at++)
        found = at->last_use < found->last_use ? at : found;
    *found = (segment){0};
    return found;
}

/* True if that was the last piece. */
static bool finish_read_piece(disk_drive *self, disk_job *job) {
    uint32_t size_bytes = (uint32_t)(self->piece_end_bytes - job->offset_bytes);
    if (self->front.cache.read_ahead_bytes)
        want_data_after(self, segment_for(self, job->offset_bytes), self->piece_end_bytes);
    job->offset_bytes = self->piece_end_bytes;
    bool last = job->offset_bytes == job->end_bytes;
    if (last)
        explain_job(job, self->front.base.now_ns);
    job->owner->parts_pending += !last;
    controller_send(&self->front, job->owner, size_bytes);
    return last;
}

static void on_event(controller *front, const event *due) {
    disk_drive *self = (disk_drive *)front;
    disk_job *job = self->running;
    if (event_number(due) != self->live_event || !(job || self->reading_ahead))
        return;
    if (!job) {
        self->ahead->end_bytes = self->piece_end_bytes;
        self->reading_ahead = false;
        /* Reads that waited for this piece waited for the platter. */
        disk_job *next = fifo_first(&self->awaited);
        if (next && next->is_read) {
            attribute_span(next->owner, PART_MEDIA, front->base.now_ns - self->piece_start_ns,
                           front->base.now_ns);
            attribute_until(next->owner, PART_ROTATION, front->base.now_ns);
        }
    } else if (job->is_read && !finish_read_piece(self, job)) {
        continue_job(self, job);
    } else {
        if (!job->is_read)
            finish_write(self, job);
        slab_give(&self->jobs, job);
        self->running = NULL;
    }
    start_arm(self);
}

static void disk_read_usage(const device *drive, int64_t now_ns, usage_list *list) {
    const disk_drive *self = (const disk_drive *)drive;
    controller_read_usage(&self->front, now_ns, list);
    usage_add(list, (resource_usage){.kind = RESOURCE_ARM, .busy_ns = stopwatch_read_ns(&self->arm, now_ns)});
}

static void disk_close(device *drive) {
    disk_drive *self = (disk_drive *)drive;
    controller_free(&self->front);
    keyed_set_free(&self->cached_by_offset);
    slab_free(&self->jobs);
    free(self);
}

device *disk_open(const disk_config *config, uint64_t seed, error_report *error) {
    static const device_ops ops = {controller_submit,
                                   controller_next_event_ns,
                                   controller_advance,
                                   disk_close,
                                   NULL,
                                   disk_read_usage,
                                   NULL};
    static const medium_ops medium = {.start_read = start_read, .store = store, .on_event = on_event};
    disk_drive *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->front.base = (device){.ops = &ops, .capacity_bytes = config->capacity_bytes};
    self->front.medium = &medium;
    self->mechanics = mechanics_of(config);
    self->order = config->seek.order;
    self->jobs.record_bytes = sizeof(disk_job);
    if (controller_init(&self->front, &config->host, &config->firmware, &config->cache, SECTOR_BYTES, seed))
        return &self->front.base;
    FAIL_FROM(error, &self->front.base.error);
    disk_close(&self->front.base);
    return NULL;
}
