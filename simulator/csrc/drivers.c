#include "simulator/csrc/drivers.h"

#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"
#include "device_models/csrc/device_ops.h"
#include "simulator/csrc/request_log.h"

#include <stdlib.h>

/* A tag is a request's number, above the number of its source. */
enum { SOURCE_BITS = 16, REPLAY_BATCH = 256, LOOP_BATCH = 32, FORESIGHT = 4 };

typedef struct {
    driver_run *run;
    file_writer *log;
    uint64_t issued, outstanding;
    bool muted; /* completions stay out of the statistics */
    error_report *error;
} driver;

static bool driver_start(driver *self, driver_run *run, error_report *error) {
    *self = (driver){.run = run, .error = error};
    if (run->requests_descriptor < 0)
        return true;
    self->log = allocate(1, sizeof *self->log, error);
    if (!self->log)
        return false;
    self->log->descriptor = run->requests_descriptor;
    request_log_header(self->log);
    return true;
}

static bool driver_finish(driver *self, bool ok) {
    ok = ok && (!self->log || file_writer_finish(self->log, "the list of requests", self->error));
    free(self->log);
    return ok;
}

static void wrap_into_capacity(driver_run *run, block_request *request) {
    uint64_t capacity_bytes = run->drive->capacity_bytes;
    if (request->offset_bytes + request->size_bytes <= capacity_bytes)
        return;
    run->wrapped++;
    if (request->op == OP_DISCARD)
        request->size_bytes = MIN(request->size_bytes, capacity_bytes);
    /* One that would straddle the end is moved back, so that it stays one request of the same size. */
    if (request->size_bytes <= capacity_bytes)
        request->offset_bytes =
            MIN(request->offset_bytes % capacity_bytes, capacity_bytes - request->size_bytes);
}

static bool issue(driver *self, block_request *request, uint32_t source) {
    wrap_into_capacity(self->run, request);
    self->run->held_back +=
        self->outstanding >= self->run->drive->queue_depth || request->time_ns < self->run->drive->now_ns;
    self->outstanding++;
    return device_submit(self->run->drive, request, self->issued++ << SOURCE_BITS | source, self->error);
}

static advance_result collect(driver *self, int64_t until_ns, device_completion *done) {
    advance_result result = device_advance(self->run->drive, until_ns, done, self->error);
    if (result == ADVANCE_COMPLETED) {
        if (!job_continues(self->run->job, self->error))
            return ADVANCE_FAILED;
        self->outstanding--;
        if (!self->muted)
            statistics_record(self->run->statistics, &done->request, done->completed_ns, done->part_ns);
        if (self->log)
            request_log_line(self->log, done->tag >> SOURCE_BITS, done);
    } else if (result == ADVANCE_REACHED && until_ns == NEVER_NS) {
        FAIL(self->error, ERROR_SYSTEM,
             "the model stopped with requests unfinished; please report this as a bug");
        return ADVANCE_FAILED;
    }
    return result;
}

static bool collect_down_to(driver *self, uint64_t outstanding) {
    device_completion done;
    while (self->outstanding > outstanding)
        if (collect(self, NEVER_NS, &done) == ADVANCE_FAILED)
            return false;
    return true;
}

static bool replay_batch(driver *self, block_request *requests, ptrdiff_t count) {
    for (ptrdiff_t index = 0; index < count; index++) {
        if (index + FORESIGHT < count)
            device_foresee(self->run->drive, &requests[index + FORESIGHT]);
        /* Requests beyond one that waits stay in the trace, so a slow drive builds no backlog in memory. */
        if (!collect_down_to(self, self->run->drive->backlog))
            return false;
        device_completion done;
        advance_result result = ADVANCE_COMPLETED;
        while (result == ADVANCE_COMPLETED)
            result = collect(self, MAX(requests[index].time_ns, self->run->drive->now_ns), &done);
        if (result == ADVANCE_FAILED || !issue(self, &requests[index], 0))
            return false;
    }
    return true;
}

bool drive_at_recorded_times(driver_run *run, request_source *source, error_report *error) {
    driver self;
    block_request batch[REPLAY_BATCH];
    bool ok = driver_start(&self, run, error);
    for (ptrdiff_t count = 1; ok && count;) {
        count = source->fill(source, batch, REPLAY_BATCH, error);
        ok = count >= 0 && replay_batch(&self, batch, count);
    }
    return driver_finish(&self, ok && collect_down_to(&self, 0));
}

/* More than can be outstanding at once. */
enum { MAX_TIMELESS_REQUESTS = 1 << 22 };

typedef struct {
    block_request requests[LOOP_BATCH];
    ptrdiff_t next, count;
} source_buffer;

static bool issue_next(driver *self, const closed_loop *loop, source_buffer *buffers, uint32_t source) {
    source_buffer *buffer = &buffers[source];
    int64_t now_ns = self->run->drive->now_ns;
    if (now_ns >= loop->stop_ns)
        return true;
    if (buffer->next == buffer->count) {
        buffer->next = 0;
        buffer->count = loop->sources[source]->fill(loop->sources[source], buffer->requests,
                                                    loop->takes_singly ? 1 : LOOP_BATCH, self->error);
        if (buffer->count <= 0)
            return buffer->count == 0;
        double by_count =
            loop->expected_requests ? (double)self->issued / (double)loop->expected_requests : 0;
        job_set_progress(self->run->job, MAX(by_count, (double)now_ns / (double)loop->stop_ns), 1);
    }
    block_request *request = &buffer->requests[buffer->next++];
    if (buffer->next < buffer->count)
        device_foresee(self->run->drive, &buffer->requests[buffer->next]);
    request->time_ns = now_ns;
    request->queue = (uint16_t)source;
    return issue(self, request, source);
}

static source_buffer *start_loop(driver *self, driver_run *run, const closed_loop *loop,
                                 error_report *error) {
    bool ok = driver_start(self, run, error) &&
              (loop->source_count <= 1U << SOURCE_BITS ||
               FAIL_INPUT(error, "a run can have at most %u jobs", 1U << SOURCE_BITS));
    source_buffer *buffers = ok ? allocate(loop->source_count, sizeof *buffers, error) : NULL;
    for (uint32_t round = 0; buffers && ok && round < loop->depth; round++)
        for (uint32_t source = 0; ok && source < loop->source_count; source++)
            ok = issue_next(self, loop, buffers, source);
    if (ok)
        return buffers;
    free(buffers);
    return NULL;
}

static bool replace_a_request(driver *self, const closed_loop *loop, source_buffer *buffers) {
    device_completion done;
    return collect(self, NEVER_NS, &done) == ADVANCE_COMPLETED &&
           issue_next(self, loop, buffers, done.tag & ((1U << SOURCE_BITS) - 1));
}

bool drive_at_fixed_depth(driver_run *run, const closed_loop *loop, error_report *error) {
    driver self;
    source_buffer *buffers = start_loop(&self, run, loop, error);
    bool ok = buffers != NULL;
    while (ok && self.outstanding) {
        ok = replace_a_request(&self, loop, buffers);
        if (!loop->expected_requests && self.issued > MAX_TIMELESS_REQUESTS && !run->drive->now_ns)
            ok = FAIL_INPUT(error,
                            "--runtime would never pass, because these requests take no time on this drive; "
                            "use --number_ios");
    }
    free(buffers);
    return driver_finish(&self, ok);
}

int64_t drive_steadily(driver_run *run, const closed_loop *loop, uint64_t warm_up, uint64_t measured,
                       error_report *error) {
    driver self;
    source_buffer *buffers = start_loop(&self, run, loop, error);
    bool ok = buffers != NULL;
    int64_t from_ns = run->drive->now_ns;
    for (uint64_t count = 0; ok && count < warm_up + measured; count++) {
        self.muted = count < warm_up;
        ok = replace_a_request(&self, loop, buffers);
        from_ns = self.muted ? run->drive->now_ns : from_ns;
    }
    int64_t span_ns = run->drive->now_ns - from_ns;
    self.muted = true;
    free(buffers);
    return driver_finish(&self, ok && collect_down_to(&self, 0)) ? span_ns : -1;
}
