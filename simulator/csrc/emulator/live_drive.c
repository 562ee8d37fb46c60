#include "simulator/csrc/emulator/live_drive.h"

#include "common/csrc/event_queue.h"
#include "common/csrc/fail.h"
#include "common/csrc/slab.h"
#include "simulator/csrc/request_log.h"
#include "traces/csrc/blktrace_writer.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_PAUSE_NS = 10000000 };
enum { UNTRACED_COMPLETION, UNTRACED_REPLY };

struct live_receipt {
    block_request request;
    uint64_t tag, number;
};

struct live_drive {
    live_settings settings;
    int64_t origin_ns, last_arrival_ns;
    uint64_t submitted;
    live_totals totals;
    slab records;
    file_writer *log;
    blktrace_writer *trace;
    event_queue untraced; /* completions that an arrival may still come before */
    uint64_t untraced_replies;
    bool has_traced_a_reply; /* since the last arrival */
};

live_drive *live_drive_open(const live_settings *settings, error_report *error) {
    live_drive *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->settings = *settings;
    self->records.record_bytes = sizeof(live_receipt);
    if (settings->trace_descriptor >= 0)
        self->trace = blktrace_writer_open(settings->trace_descriptor, error);
    if (settings->requests_descriptor >= 0)
        self->log = allocate(1, sizeof *self->log, error);
    if (self->log) {
        self->log->descriptor = settings->requests_descriptor;
        request_log_header(self->log, false, false);
    }
    if (error->kind == ERROR_NONE)
        return self;
    live_drive_close(self);
    return NULL;
}

void live_drive_close(live_drive *self) {
    if (!self)
        return;
    blktrace_writer_close(self->trace);
    event_queue_free(&self->untraced);
    slab_free(&self->records);
    free(self->log);
    free(self);
}

static int64_t model_time_ns(const live_drive *self, int64_t time_ns) {
    return (int64_t)((double)(time_ns - self->origin_ns) / self->settings.slowdown);
}

static int64_t outside_time_ns(const live_drive *self, int64_t model_ns) {
    return self->origin_ns +
           (int64_t)MIN(ceil((double)model_ns * self->settings.slowdown), (double)MAX_TIME_NS);
}

uint64_t live_drive_outstanding(const live_drive *self) {
    return self->submitted - self->totals.requests;
}

live_totals live_drive_totals(const live_drive *self) {
    return self->totals;
}

static void record_completion(live_drive *self, const device_completion *done, live_completion *completion) {
    live_receipt *record = (live_receipt *)(uintptr_t)done->tag; // NOLINT(performance-no-int-to-ptr)
    *completion = (live_completion){record->tag, outside_time_ns(self, done->completed_ns),
                                    self->trace ? record : NULL};
    self->totals.requests++;
    self->totals.bytes += done->request.op == OP_DISCARD ? 0 : done->request.size_bytes;
    self->totals.latency_sum_ns += (double)(done->completed_ns - done->request.time_ns);
    statistics_record(self->settings.statistics, &done->request, done->completed_ns, done->part_ns);
    if (self->log)
        request_log_line(self->log, record->number, done, false, -1);
    if (!self->trace)
        slab_give(&self->records, record);
}

/* With nothing outstanding there is no reply to be early for. */
int64_t live_drive_next_ns(const live_drive *self, int64_t ahead_ns) {
    int64_t event_ns = self->submitted ? device_next_event_ns(self->settings.drive) : NEVER_NS;
    return event_ns == NEVER_NS
               ? NEVER_NS
               : outside_time_ns(self, event_ns) - (live_drive_outstanding(self) ? ahead_ns : 0);
}

advance_result live_drive_advance(live_drive *self, int64_t now_ns, int64_t ahead_ns,
                                  live_completion *completion, error_report *error) {
    device *drive = self->settings.drive;
    int64_t until_ns = model_time_ns(self, now_ns + (live_drive_outstanding(self) ? ahead_ns : 0));
    /* Event by event, so that the model's clock stops at the last thing that it did. */
    for (int64_t event_ns = 0; self->submitted && (event_ns = device_next_event_ns(drive)) <= until_ns;) {
        device_completion done;
        advance_result result = device_advance(drive, event_ns, &done, error);
        if (result == ADVANCE_COMPLETED)
            record_completion(self, &done, completion);
        if (result != ADVANCE_REACHED)
            return result;
    }
    return ADVANCE_REACHED;
}

bool live_drive_skip_to_completion(live_drive *self, live_completion *completion, error_report *error) {
    device_completion done;
    if (device_advance(self->settings.drive, NEVER_NS, &done, error) != ADVANCE_COMPLETED)
        return FAIL(error, ERROR_SYSTEM,
                    "the model stopped with requests unfinished; please report this as a bug");
    record_completion(self, &done, completion);
    return true;
}

static void trace(live_drive *self, trace_action action, block_request request, int64_t time_ns) {
    request.time_ns = time_ns - self->origin_ns;
    blktrace_writer_put(self->trace, action, &request, (uint8_t)request.queue);
}

static void trace_next_completion(live_drive *self, int64_t latest_ns) {
    event next = event_queue_pop(&self->untraced);
    live_receipt *record = next.subject;
    trace(self, TRACE_COMPLETE, record->request, MAX(MIN(next.time_ns, latest_ns), self->last_arrival_ns));
    self->untraced_replies -= event_kind(&next) == UNTRACED_REPLY;
    self->has_traced_a_reply |= event_kind(&next) == UNTRACED_REPLY;
    slab_give(&self->records, record);
}

static void trace_completions(live_drive *self, int64_t until_ns) {
    while (self->untraced.count && event_queue_next_ns(&self->untraced) <= until_ns)
        trace_next_completion(self, until_ns);
}

void live_drive_trace_reply(live_drive *self, live_receipt *receipt, int64_t time_ns, error_report *error) {
    if (receipt && event_queue_push(&self->untraced, time_ns, UNTRACED_REPLY, receipt, error))
        self->untraced_replies++;
}

void live_drive_trace_completion(live_drive *self, live_receipt *receipt, int64_t time_ns,
                                 error_report *error) {
    if (receipt)
        event_queue_push(&self->untraced, time_ns, UNTRACED_COMPLETION, receipt, error);
}

void live_drive_trace_in_background(live_receipt *receipt) {
    if (receipt)
        receipt->request.flags |= REQUEST_BACKGROUND;
}

/* A reply's travel is only estimated. If a message overtakes the estimate, it is taken for the answer to the
 * oldest reply that has left; otherwise a client that awaits each reply would seem to have two requests out.
 */
void live_drive_trace_arrival(live_drive *self, int64_t time_ns) {
    trace_completions(self, time_ns);
    while (self->untraced_replies && !self->has_traced_a_reply)
        trace_next_completion(self, time_ns);
    self->has_traced_a_reply = false;
}

bool live_drive_submit(live_drive *self, const block_request *request, uint64_t tag, error_report *error) {
    live_receipt *record = slab_take(&self->records, error);
    if (!record)
        return false;
    if (!self->submitted)
        self->origin_ns = request->time_ns;
    *record = (live_receipt){*request, tag, self->submitted};
    int64_t outside_ns = MAX(request->time_ns, self->last_arrival_ns);
    int64_t arrival_ns = record->request.time_ns = model_time_ns(self, outside_ns);
    int64_t pause_ns = arrival_ns - self->settings.statistics->last_completion_ns;
    if (!live_drive_outstanding(self) && (double)pause_ns * self->settings.slowdown > LEAST_PAUSE_NS)
        self->totals.idle_ns += pause_ns;
    if (self->trace) {
        trace_completions(self, outside_ns);
        trace(self, TRACE_QUEUE, *request, outside_ns);
        trace(self, TRACE_ISSUE, *request, outside_ns);
    }
    self->last_arrival_ns = outside_ns;
    device *drive = self->settings.drive;
    device_completion none;
    if (device_advance(drive, arrival_ns, &none, error) != ADVANCE_REACHED)
        return FAIL(error, ERROR_SYSTEM, "a completion was left in the model; please report this as a bug");
    device_turn_back(drive, arrival_ns);
    self->submitted++;
    return device_submit(drive, &record->request, (uintptr_t)record, error);
}

bool live_drive_finish_trace(live_drive *self, error_report *error) {
    trace_completions(self, NEVER_NS);
    return !self->trace || blktrace_writer_finish(self->trace, error);
}

bool live_drive_finish_requests(live_drive *self, error_report *error) {
    return !self->log || file_writer_finish(self->log, "the list of requests", error);
}
