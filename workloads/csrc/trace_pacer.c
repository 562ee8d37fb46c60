/*
 * Think times: a trace shows how many requests were outstanding when each was issued, and how long it came
 * after the last issue or completion. The replay waits for the same number, and then for the same time. So a
 * drive like the recorded one repeats the trace exactly, and a faster one shortens only the waits for I/O.
 * Requests in the background are issued in their turn, and nothing waits for them.
 */
#include "workloads/csrc/trace_pacer.h"

#include "common/csrc/event_queue.h"
#include "common/csrc/fail.h"
#include "simulator/csrc/driver.h"
#include "workloads/csrc/tick_spreader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 256, MOST_RECORDED_OUTSTANDING = 65536, MOST_UNTIMED_AT_FIRST = 1024 };
#define MAX_PACED_NS (INT64_C(1) << 61)

typedef struct {
    paced_source source;
    trace_pass pass;
    reopen_function reopen;
    trace_pacing pacing;
    address_map addresses;
    bool maps, is_tenant;
    tick_spreader spreader;
    pacer_facts facts;
    uint64_t requests, requests_in_pass;
    int64_t pass_start_ns, last_ns, last_latency_ns;
    int64_t last_recorded_ns; /* within its pass, and before spreading */
    int64_t least_step_ns;    /* between recorded times that differ, or 0 */
    event_queue recorded_completions;
    int64_t last_completion_ns;
    block_request read[BATCH], unmapped[BATCH];
    request_detail details[BATCH];
} pacer;

static int64_t at_speed(const pacer *self, int64_t time_ns) {
    if (self->pacing.speed == 1)
        return time_ns;
    return llroundl(fminl((long double)time_ns / self->pacing.speed, MAX_PACED_NS));
}

static bool lacks_completions(error_report *error) {
    return FAIL_INPUT(error,
                      "--think: a trace gives no completion times, so it does not show which gaps were "
                      "waits for the drive; capture completions too, or use --iodepth");
}

static bool keep_think_time(pacer *self, paced_request *paced, int64_t latency_ns, error_report *error) {
    event_queue *completions = &self->recorded_completions;
    int64_t time_ns = paced->request.time_ns, since_ns = self->last_ns;
    bool is_background = paced->request.flags & REQUEST_BACKGROUND;
    /* The time until then was a wait for the drive, which must not be kept as a pause. */
    if (is_background && time_ns < self->last_completion_ns)
        return true;
    self->last_ns = time_ns;
    while (event_queue_next_ns(completions) <= time_ns || completions->count >= MOST_RECORDED_OUTSTANDING) {
        int64_t completed_ns = event_queue_pop(completions).time_ns;
        since_ns = MAX(since_ns, MIN(completed_ns, time_ns));
    }
    paced->most_outstanding = (uint32_t)completions->count;
    paced->pause_ns = at_speed(self, time_ns - since_ns);
    if (is_background)
        return true;
    if (latency_ns >= 0)
        self->last_latency_ns = MIN(latency_ns, MAX_PACED_NS);
    else if (++self->facts.untimed >= MOST_UNTIMED_AT_FIRST && self->last_latency_ns < 0)
        return lacks_completions(error);
    int64_t completion_ns = time_ns + MAX(self->last_latency_ns, 0);
    self->last_completion_ns = MAX(self->last_completion_ns, completion_ns);
    return event_queue_push(completions, completion_ns, 0, NULL, error);
}

static bool pace(pacer *self, size_t index, paced_request *paced, error_report *error) {
    const trace_pacing *pacing = &self->pacing;
    *paced = (paced_request){.request = self->read[index],
                             .most_outstanding = pacing->pace == PACE_DEPTH ? pacing->depth - 1 : UINT32_MAX};
    block_request *request = &paced->request;
    int64_t time_ns = request->time_ns += self->pass_start_ns;
    if (UNLIKELY(time_ns > MAX_PACED_NS))
        return FAIL_INPUT(error,
                          "the replay would last over the limit of 73 years; check the unit of the times");
    if (pacing->pace != PACE_THINK)
        request->flags &= (uint8_t)~REQUEST_BACKGROUND;
    else if (!keep_think_time(self, paced, self->details[index].latency_ns, error))
        return false;
    if (UNLIKELY(self->requests < pacing->warm_up_requests || time_ns < pacing->warm_up_ns))
        request->flags |= REQUEST_WARM_UP;
    if (UNLIKELY(request->flags & REQUEST_ZEROES) && pacing->writes_zeroes) {
        request->op = OP_WRITE;
        if (request->size_bytes > MAX_TRANSFER_BYTES)
            return FAIL_INPUT(error,
                              "a write-zeroes command is over the limit of 1 GiB for a write on a disk");
    }
    if (pacing->queue >= 0)
        request->queue = (uint16_t)pacing->queue;
    request->time_ns = pacing->pace == PACE_RECORDED ? at_speed(self, time_ns) : 0;
    self->requests++;
    return true;
}

/* A repeat follows after the mean gap between requests, or a whole tick if the clock is coarser. */
static bool begin_next_pass(pacer *self, error_report *error) {
    if (self->pacing.pace == PACE_THINK && self->requests && self->last_latency_ns < 0)
        return lacks_completions(error);
    int64_t mean_gap_ns = self->last_recorded_ns / MAX((int64_t)self->requests_in_pass - 1, 1);
    int64_t tick_ns = MAX(self->least_step_ns, self->pacing.tick_ns);
    int64_t end_ns = MIN(self->pass_start_ns + self->last_recorded_ns, MAX_PACED_NS);
    self->pass_start_ns = MIN(end_ns + MAX(mean_gap_ns, tick_ns), MAX_PACED_NS);
    self->requests_in_pass = 0;
    self->last_recorded_ns = 0;
    return self->reopen(&self->pass) || FAIL(error, ERROR_SYSTEM, "cannot open the trace again");
}

static bool take_time(pacer *self, block_request *request, error_report *error) {
    int64_t step_ns = request->time_ns - self->last_recorded_ns;
    if (UNLIKELY(step_ns < self->least_step_ns || !self->least_step_ns) && step_ns)
        self->least_step_ns = step_ns;
    self->last_recorded_ns = request->time_ns;
    self->requests_in_pass++;
    return !self->pacing.tick_ns ||
           spread_time(&self->spreader, self->pass.lookahead, &request->time_ns, error);
}

static bool is_left_out(pacer *self, size_t index) {
    const block_request *request = &self->read[index];
    if (UNLIKELY(self->pacing.reads_only) && request->op != OP_READ) {
        self->facts.left_out++;
        return true;
    }
    if (!self->maps || request->size_bytes == self->unmapped[index].size_bytes)
        return false;
    self->facts.cut_discards++;
    self->facts.empty_discards += !request->size_bytes;
    return !request->size_bytes;
}

/* A flush too gets an offset in the namespace, so that it counts there. */
static bool make_the_tenants(pacer *self, block_request *request, error_report *error) {
    const address_map *map = &self->addresses;
    if (self->pacing.handle && request->op == OP_WRITE)
        request->handle = self->pacing.handle;
    if (!map->namespace_bytes)
        return true;
    if (request->op == OP_FLUSH)
        request->offset_bytes = 0;
    if (wrap_into_capacity(request, map->namespace_bytes))
        self->facts.wrapped += !(request->flags & REQUEST_WARM_UP);
    request->offset_bytes += map->namespace_start_bytes;
    return request->size_bytes <= map->namespace_bytes ||
           FAIL_INPUT(error, "a request is larger than its namespace; raise that one's namespaces.shares");
}

static ptrdiff_t fill(paced_source *source, paced_request *requests, size_t capacity, error_report *error) {
    pacer *self = (pacer *)source;
    ptrdiff_t filled = 0;
    while (!filled && self->pass.reader) {
        ptrdiff_t count =
            trace_read(self->pass.reader, self->read, self->details, MIN(capacity, BATCH), error);
        if (count < 0 || (!count && !begin_next_pass(self, error)))
            return -1;
        if (self->maps) {
            memcpy(self->unmapped, self->read, (size_t)count * sizeof *self->read);
            map_requests(&self->addresses, self->read, (size_t)count);
        }
        for (size_t index = 0; index < (size_t)count; index++) {
            if (!take_time(self, &self->read[index], error))
                return -1;
            if (is_left_out(self, index))
                continue;
            if (!pace(self, index, &requests[filled], error))
                return -1;
            block_request *request = &requests[filled++].request;
            if (self->maps && request->op != OP_FLUSH && !(request->flags & REQUEST_WARM_UP))
                self->facts.moved += request->offset_bytes != self->unmapped[index].offset_bytes;
            if (UNLIKELY(self->is_tenant) && !make_the_tenants(self, request, error))
                return -1;
        }
    }
    return filled;
}

paced_source *trace_pacer_open(const trace_pass *first, reopen_function reopen, const trace_pacing *pacing,
                               const address_map *addresses, error_report *error) {
    pacer *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (pacer){
        .source = {.fill = fill},
        .pass = *first,
        .reopen = reopen,
        .pacing = *pacing,
        .addresses = *addresses,
        .maps = addresses->move_count || addresses->scale < 1,
        .is_tenant = pacing->handle || addresses->namespace_bytes,
        .spreader = {.tick_ns = pacing->tick_ns,
                     .random = random_open(pacing->seed, STREAM_SYNTHETIC_JOB + MAX(pacing->queue, 0))},
        .last_latency_ns = -1};
    return &self->source;
}

const pacer_facts *trace_pacer_facts(const paced_source *source) {
    return &((const pacer *)source)->facts;
}

void trace_pacer_close(paced_source *source) {
    event_queue_free(&((pacer *)source)->recorded_completions);
    free(source);
}
