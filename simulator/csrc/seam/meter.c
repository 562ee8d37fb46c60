/* A wrapper on storage that counts every request and can record it as a block trace. */
#include "common/csrc/event_queue.h"
#include "common/csrc/fail.h"
#include "common/csrc/slab.h"
#include "simulator/csrc/seam/wrapper.h"

#include <pthread.h>
#include <stdlib.h>

/* Requests are seen when they are reaped, out of order, so their events wait here to be sorted. */
enum { HELD_EVENTS = 1 << 18, PART_NUMBER_BITS = 16 };

typedef struct {
    storage_wrapper wrapper;
    run_statistics *statistics, *second_drive;
    blktrace_writer *trace;
    pthread_mutex_t mutex;
    event_queue held;
    slab records;
    error_report error;
} meter;

static void write_held_events(meter *self, size_t keep) {
    while (self->held.count > keep) {
        event oldest = event_queue_pop(&self->held);
        blktrace_writer_put(self->trace, (trace_action)event_kind(&oldest), oldest.subject, 0);
        slab_give(&self->records, oldest.subject);
    }
}

static void hold_event(meter *self, trace_action action, int64_t time_ns, uint64_t number,
                       const block_request *request) {
    block_request *record = slab_take(&self->records, &self->error);
    if (!record)
        return;
    *record = *request;
    record->time_ns = time_ns;
    event_queue_push_numbered(&self->held, time_ns, number, action, record, &self->error);
}

/* The drive sees one request for each extent that a request touches. */
static void record_trace(meter *self, const io_completion *done) {
    const io_request *request = &done->request;
    uint64_t recorded_bytes = 0, number = done->number << PART_NUMBER_BITS;
    do {
        block_request part = {.device = request->file->drive, .op = (uint8_t)request->op};
        if (request->size_bytes) {
            uint64_t run_bytes =
                self->wrapper.inner->ops->locate(self->wrapper.inner, request->file,
                                                 request->offset_bytes + recorded_bytes, &part.offset_bytes);
            part.size_bytes = MIN(run_bytes, request->size_bytes - recorded_bytes);
        }
        hold_event(self, TRACE_QUEUE, done->submitted_ns, number++, &part);
        hold_event(self, TRACE_ISSUE, done->submitted_ns, number++, &part);
        hold_event(self, TRACE_COMPLETE, done->completed_ns, number++, &part);
        recorded_bytes += part.size_bytes;
    } while (recorded_bytes < request->size_bytes);
    write_held_events(self, HELD_EVENTS);
}

static void add_to_account(io_account *account, const io_completion *done) {
    account->requests++;
    account->bytes_read += done->request.op == OP_READ ? done->request.size_bytes : 0;
    account->bytes_written += done->request.op == OP_WRITE ? done->request.size_bytes : 0;
    account->seeks += done->seeks;
    account->in_flight_ns += done->completed_ns - done->submitted_ns;
}

static ptrdiff_t reap(storage *base, io_queue *queue, uint32_t least, uint32_t most,
                      io_completion *completions, error_report *error) {
    meter *self = (meter *)base;
    ptrdiff_t count =
        self->wrapper.inner->ops->reap(self->wrapper.inner, queue, least, most, completions, error);
    pthread_mutex_lock(&self->mutex);
    for (ptrdiff_t index = 0; index < count; index++) {
        const io_completion *done = &completions[index];
        block_request request = {.time_ns = done->submitted_ns,
                                 .size_bytes = done->request.size_bytes,
                                 .op = (uint8_t)done->request.op};
        statistics_record(self->statistics, &request, done->completed_ns, done->part_ns);
        if (self->second_drive && done->request.file->drive == 1)
            statistics_record(self->second_drive, &request, done->completed_ns, done->part_ns);
        if (done->request.account)
            add_to_account(done->request.account, done);
        if (self->trace)
            record_trace(self, done);
    }
    pthread_mutex_unlock(&self->mutex);
    return count;
}

static bool finish(storage *base, seam_facts *facts, error_report *error) {
    meter *self = (meter *)base;
    if (self->error.kind != ERROR_NONE)
        return FAIL_FROM(error, &self->error);
    write_held_events(self, 0);
    return (!self->trace || blktrace_writer_finish(self->trace, error)) &&
           self->wrapper.inner->ops->finish(self->wrapper.inner, facts, error);
}

static void close_meter(storage *base) {
    meter *self = (meter *)base;
    self->wrapper.inner->ops->close(self->wrapper.inner);
    pthread_mutex_destroy(&self->mutex);
    event_queue_free(&self->held);
    slab_free(&self->records);
    free(self);
}

bool seam_attach_meter(seam *io, run_statistics *statistics, run_statistics *second_drive,
                       blktrace_writer *trace, error_report *error) {
    meter *self = allocate(1, sizeof *self, error);
    if (!self)
        return false;
    *self = (meter){.statistics = statistics,
                    .second_drive = second_drive,
                    .trace = trace,
                    .records.record_bytes = sizeof(block_request)};
    pthread_mutex_init(&self->mutex, NULL);
    wrapper_attach(&self->wrapper, io);
    self->wrapper.ops.reap = reap;
    self->wrapper.ops.finish = finish;
    self->wrapper.ops.close = close_meter;
    return true;
}
