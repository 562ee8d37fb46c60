#include "simulator/csrc/streams.h"

#include "common/csrc/event_queue.h"
#include "simulator/csrc/driver.h"
#include "simulator/csrc/stream_ties.h"

enum { LEAST_BATCH = 16, MOST_BATCH = 256, BUFFERED_REQUESTS = 4096 };
/* Sums of two times below this cannot overflow. */
#define MAX_STREAM_NS (INT64_C(1) << 61)

struct stream_driver {
    driver core;
    stream_state *states;
    paced_request *buffers;
    uint32_t batch, first_number, count;
    event_queue due;
    int64_t phase_start_ns;
    uint64_t zero_time_requests;
    bool has_warmed_up, has_ties, has_closed_loops;
    bool ties_have_changed; /* a stream has ended or was stopped */
};

static int64_t now_of(const stream_driver *self) {
    return self->core.run->drive->now_ns;
}

static bool refill(stream_driver *self, stream_state *state) {
    paced_source *source = state->stream->source;
    size_t capacity = state->stream->asks_below ? 1 : self->batch;
    ptrdiff_t count = state->is_cut ? 0 : source->fill(source, state->buffer, capacity, self->core.error);
    state->next = state->buffer;
    state->end = state->buffer + MAX(count, 0);
    if (state->stop_ns == NEVER_NS || count <= 0)
        return count >= 0;
    if (state == self->states)
        job_set_progress(self->core.run->job, (double)(now_of(self) - self->phase_start_ns),
                         (double)(state->stop_ns - self->phase_start_ns));
    return true;
}

/* Replaces the rest of a stream with one last step, which is due when its runtime ends. */
static void cut_short(stream_state *state) {
    *state->buffer = (paced_request){.request = {.time_ns = state->stop_ns - state->start_ns,
                                                 .offset_bytes = state->stream->flush_offset_bytes,
                                                 .queue = state->next->request.queue,
                                                 .op = OP_FLUSH},
                                     .is_idle = !state->stream->ends_with_flush};
    state->next = state->buffer;
    state->end = state->buffer + 1;
    state->stop_ns = NEVER_NS;
    state->is_cut = true;
}

/* A stream that has no more requests ends with its last completion. */
static void wind_down(stream_driver *self, stream_state *state) {
    state->is_cut = true;
    state->is_waiting = state->outstanding > 0;
    if (!state->is_waiting) {
        state->stage = STAGE_ENDING;
        self->ties_have_changed = true;
    }
}

/* Finds when the stream's next request is due: NEVER_NS if it waits for completions, or if there is none. */
static inline bool find_due_time(stream_driver *self, stream_state *state, int64_t *due_ns) {
    *due_ns = NEVER_NS;
    if (UNLIKELY(state->next == state->end)) {
        state->is_waiting = state->stream->asks_below && state->outstanding >= state->stream->asks_below;
        if (state->is_waiting)
            return true;
        if (!refill(self, state))
            return false;
        if (state->next == state->end) {
            if (self->has_ties)
                wind_down(self, state);
            return true;
        }
    }
    const paced_request *next = state->next;
    state->is_waiting = state->outstanding > next->most_outstanding;
    if (state->is_waiting)
        return true;
    int64_t time_ns = state->start_ns + MIN(next->request.time_ns, MAX_STREAM_NS);
    if (!state->stream->is_open_loop)
        time_ns = MAX(time_ns, now_of(self) + MIN(next->pause_ns, MAX_STREAM_NS));
    if (UNLIKELY(time_ns >= state->stop_ns)) {
        if (!state->stream->fills_runtime)
            return true;
        cut_short(state);
        state->is_waiting = state->outstanding > 0;
        if (state->is_waiting)
            return true;
        time_ns = MAX(state->start_ns + state->next->request.time_ns, now_of(self));
    }
    *due_ns = time_ns;
    return time_ns < MAX_STREAM_NS ||
           FAIL_INPUT(self->core.error, "the run would last over the limit of 73 years");
}

static bool schedule(stream_driver *self, stream_state *state) {
    int64_t due_ns = 0;
    return find_due_time(self, state, &due_ns) &&
           (due_ns == NEVER_NS || event_queue_push(&self->due, due_ns, 0, state, self->core.error));
}

static int64_t later(int64_t time_ns, int64_t span_ns) {
    return span_ns >= MAX_STREAM_NS || time_ns >= MAX_STREAM_NS ? NEVER_NS : time_ns + span_ns;
}

static bool begin(stream_driver *self, stream_state *state) {
    const request_stream *stream = state->stream;
    state->stage = STAGE_RUNNING;
    state->start_ns = MIN(MAX(later(self->phase_start_ns, stream->delay_ns), now_of(self)), MAX_STREAM_NS);
    state->counted_ns = later(state->start_ns, stream->ramp_ns);
    state->stop_ns = later(state->counted_ns, stream->runtime_ns);
    return schedule(self, state);
}

static bool withdraw_the_recalled(stream_driver *self) {
    event_queue before = self->due;
    self->due = (event_queue){.scheduled = before.scheduled};
    bool ok = true;
    while (ok && before.count) {
        event next = event_queue_pop(&before);
        if (!((stream_state *)next.subject)->is_recalled)
            ok = event_queue_push_numbered(&self->due, next.time_ns, event_number(&next), 0, next.subject,
                                           self->core.error);
    }
    event_queue_free(&before);
    return ok;
}

static bool follow_ties(stream_driver *self) {
    stream_state *states = self->states, *end = states + self->count;
    self->ties_have_changed = false;
    for (stream_state *state = states; state < end; state++)
        if (state->stage == STAGE_ENDING) {
            state->stage = STAGE_ENDED;
            ties_end_others(states, self->count, state, now_of(self));
        }
    bool ok = withdraw_the_recalled(self);
    for (stream_state *state = states; ok && state < end; state++) {
        bool is_unscheduled = state->stage == STAGE_RUNNING && (state->is_recalled || state->is_parked);
        state->is_recalled = state->is_parked = false;
        if (is_unscheduled)
            ok = schedule(self, state);
        else if (state->stage == STAGE_AWAITING && ties_allow_start(states, state))
            ok = begin(self, state);
    }
    return ok;
}

/* Counts the stream's next request in its flow and wakes those that waited for it, or else holds it back. */
static bool keep_in_step(stream_driver *self, stream_state *state, bool *is_held) {
    const request_stream *stream = state->stream;
    flow_totals flow = ties_flow_totals(self->states, self->count, stream->flow_id);
    *is_held = ties_is_ahead_of_flow(state, flow);
    if (*is_held) {
        state->next->pause_ns = stream->flow_sleep_ns;
        state->is_parked = !stream->flow_sleep_ns;
        if (state->is_parked)
            return true;
        state->next->most_outstanding = 0;
        return schedule(self, state);
    }
    state->flow_requests++;
    flow.requests++;
    for (stream_state *other = self->states; other < self->states + self->count; other++)
        if (other->is_parked && other->stream->flow_id == stream->flow_id &&
            !ties_is_ahead_of_flow(other, flow)) {
            other->is_parked = false;
            if (!schedule(self, other))
                return false;
        }
    return true;
}

static void pad_to_pages(block_request *request) {
    uint32_t before_bytes = request->offset_bytes % PAGE_CACHE_PAGE_BYTES;
    uint32_t after_bytes = -(request->offset_bytes + request->size_bytes) % PAGE_CACHE_PAGE_BYTES;
    request->page_padding = before_bytes * PAGE_CACHE_PAGE_BYTES + after_bytes;
    request->offset_bytes -= before_bytes;
    request->size_bytes += before_bytes + after_bytes;
}

static void remove_padding(block_request *request) {
    uint32_t before_bytes = request->page_padding / PAGE_CACHE_PAGE_BYTES;
    request->offset_bytes += before_bytes;
    request->size_bytes -= before_bytes + request->page_padding % PAGE_CACHE_PAGE_BYTES;
}

static void show_the_source(stream_driver *self, stream_state *state, const device_completion *done) {
    source_verdict verdict = state->stream->source->observe(state->stream->source, done);
    state->has_failed |= verdict == SOURCE_HAS_FAILED;
    if (verdict != SOURCE_GOES_ON && !state->stream->was_stopped) {
        stream_stop(state, now_of(self));
        self->ties_have_changed = true;
    }
}

static inline advance_result collect_for_a_stream(stream_driver *self, int64_t until_ns) {
    device_completion done;
    advance_result result = take_completion(&self->core, until_ns, &done);
    if (result != ADVANCE_COMPLETED)
        return result;
    stream_state *state = &self->states[source_of(&done) - self->first_number];
    state->outstanding -= !(done.request.flags & REQUEST_BACKGROUND);
    if (UNLIKELY(state->stream->pads_to_pages))
        remove_padding(&done.request);
    record_completion(&self->core, &done);
    if (UNLIKELY(self->has_ties) && state->stream->source->observe)
        show_the_source(self, state, &done);
    if (!(done.request.flags & REQUEST_WARM_UP)) {
        state->stream->ended_ns = done.completed_ns;
        if (state->stream->statistics)
            record_in(state->stream->statistics, &done);
    }
    return !state->is_waiting || state->is_recalled || schedule(self, state) ? result : ADVANCE_FAILED;
}

static inline bool counts(const stream_state *state, int64_t due_ns) {
    return due_ns >= state->counted_ns && !(state->next->request.flags & REQUEST_WARM_UP);
}

/* As fio sees it: a completed request stays in the queue until the job needs its place or pauses. */
static inline int depth_level(stream_state *state) {
    const paced_request *next = state->next;
    uint32_t kept = next->pause_ns ? state->outstanding : MIN(state->unreaped, next->most_outstanding);
    state->unreaped = MIN(kept + !next->is_idle, 1U << (DEPTH_LEVELS - 1));
    return 31 - __builtin_clz(state->unreaped | 1);
}

static inline bool issue_for_a_stream(stream_driver *self, stream_state *state, int64_t due_ns) {
    request_stream *stream = state->stream;
    block_request *request = &state->next->request;
    int level = depth_level(state);
    if (UNLIKELY(state->next->is_idle)) {
        if (stream->began_ns >= 0)
            stream->ended_ns = now_of(self) - self->core.uncounted_ns;
        state->next++;
        return true;
    }
    if (UNLIKELY(!counts(state, due_ns))) {
        request->flags |= REQUEST_WARM_UP;
        stream->warm_up_requests++;
    } else {
        if (UNLIKELY(stream->began_ns < 0))
            stream->began_ns = due_ns - self->core.uncounted_ns;
        stream->issued_by_depth[level]++;
    }
    if (++state->next + PREFETCH_REQUESTS <= state->end)
        device_prefetch(self->core.run->drive, &state->next[PREFETCH_REQUESTS - 1].request);
    request->time_ns = stream->is_open_loop ? due_ns : now_of(self);
    state->outstanding += !(request->flags & REQUEST_BACKGROUND);
    if (UNLIKELY(stream->pads_to_pages))
        pad_to_pages(request);
    return issue(&self->core, request, self->first_number + (uint32_t)(state - self->states));
}

/* With only a time to end it, a job whose requests take none would go on for ever. */
static bool check_that_time_passes(stream_driver *self, const stream_state *state, bool has_passed) {
    bool will_end = state->stop_ns == NEVER_NS || state->stream->ends_by_itself;
    self->zero_time_requests = has_passed || will_end ? 0 : self->zero_time_requests + 1;
    return self->zero_time_requests < MAX_ZERO_TIME_REQUESTS ||
           FAIL_INPUT(self->core.error,
                      "the runtime would never pass, because these requests take no time on "
                      "this drive; limit the job by its size or its number of requests");
}

/* Requests beyond one that waits stay in the source, so a slow drive builds no backlog in memory. */
static inline advance_result collect_until_due(stream_driver *self, int64_t due_ns) {
    const device *drive = self->core.run->drive;
    bool is_full = !self->has_closed_loops && self->core.outstanding > drive->backlog;
    return collect_for_a_stream(self, is_full ? NEVER_NS : MAX(due_ns, drive->now_ns));
}

/* One trace at its recorded times has nothing to be ordered against, and the queue would take a tenth of the
 * time. */
__attribute__((flatten)) static bool run_lone_stream(stream_driver *self) {
    stream_state *state = self->states;
    if (self->count > 1 || self->has_ties || !self->due.count || !state->stream->is_open_loop ||
        state->stop_ns != NEVER_NS)
        return true;
    int64_t due_ns = event_queue_next_ns(&self->due);
    event_queue_pop(&self->due);
    while (due_ns != NEVER_NS) {
        advance_result result = collect_until_due(self, due_ns);
        if (result == ADVANCE_FAILED ||
            (result == ADVANCE_REACHED &&
             (!issue_for_a_stream(self, state, due_ns) || !find_due_time(self, state, &due_ns))))
            return false;
    }
    return true;
}

/* Returns at the end, or while warming up, just before the first request that counts. */
static bool run_streams(stream_driver *self) {
    const device *drive = self->core.run->drive;
    for (int64_t issued_ns = -1; self->due.count || self->core.outstanding || self->ties_have_changed;) {
        if (UNLIKELY(self->ties_have_changed)) {
            if (!follow_ties(self))
                return false;
            continue;
        }
        int64_t due_ns = event_queue_next_ns(&self->due);
        advance_result result = collect_until_due(self, due_ns);
        if (result == ADVANCE_FAILED)
            return false;
        if (result == ADVANCE_COMPLETED)
            continue;
        event next = event_queue_pop(&self->due);
        stream_state *state = next.subject;
        if (UNLIKELY(!self->has_warmed_up) && counts(state, due_ns)) {
            self->core.uncounted_ns += due_ns - self->phase_start_ns;
            return event_queue_push_numbered(&self->due, due_ns, event_number(&next), 0, state,
                                             self->core.error);
        }
        bool is_held = false;
        if (UNLIKELY(state->stream->flow_weight) && !state->next->is_idle && !state->is_cut &&
            !keep_in_step(self, state, &is_held))
            return false;
        if (is_held)
            continue;
        if (!issue_for_a_stream(self, state, due_ns) || !schedule(self, state) ||
            !check_that_time_passes(self, state, drive->now_ns != issued_ns))
            return false;
        issued_ns = drive->now_ns;
    }
    if (!self->has_warmed_up)
        self->core.uncounted_ns += drive->now_ns - self->phase_start_ns;
    return true;
}

stream_driver *streams_open(driver_run *run, error_report *error) {
    stream_driver *self = allocate(1, sizeof *self, error);
    if (!self || driver_start(&self->core, run, error))
        return self;
    free(self);
    return NULL;
}

bool streams_warm_up(stream_driver *self, request_stream *streams, uint32_t count, error_report *error) {
    self->core.error = error;
    self->first_number += self->count;
    self->count = count;
    if (!count || count > (1U << SOURCE_BITS) - self->first_number)
        return FAIL_INPUT(error, "a run can have from 1 to %u jobs", 1U << SOURCE_BITS);
    free(self->states);
    free(self->buffers);
    self->batch = MIN(MAX(BUFFERED_REQUESTS / count, LEAST_BATCH), MOST_BATCH);
    self->states = allocate(count, sizeof *self->states, error);
    self->buffers = allocate((size_t)count * self->batch, sizeof *self->buffers, error);
    if (!self->states || !self->buffers)
        return false;
    self->phase_start_ns = now_of(self);
    self->has_closed_loops = false;
    bool warms_up = false;
    self->has_ties = false;
    for (uint32_t index = 0; index < count; index++)
        self->has_ties |= stream_has_ties(&streams[index]);
    for (uint32_t index = 0; index < count; index++) {
        request_stream *stream = &streams[index];
        stream_state *state = &self->states[index];
        stream->began_ns = stream->ended_ns = -1;
        self->has_closed_loops |= !stream->is_open_loop;
        *state = (stream_state){.stream = stream, .buffer = &self->buffers[(size_t)index * self->batch]};
        if (!stream->awaited_count && !begin(self, state))
            return false;
        warms_up |=
            stream->ramp_ns || (state->next < state->end && state->next->request.flags & REQUEST_WARM_UP);
    }
    self->has_warmed_up = !warms_up;
    return !warms_up || run_streams(self);
}

bool streams_run(stream_driver *self, error_report *error) {
    self->core.error = error;
    self->has_warmed_up = true;
    return run_lone_stream(self) && run_streams(self);
}

int64_t streams_uncounted_ns(const stream_driver *self) {
    return self->core.uncounted_ns;
}

bool streams_finish(stream_driver *self, error_report *error) {
    return !self->core.log || file_writer_finish(self->core.log, "the list of requests", error);
}

void streams_close(stream_driver *self) {
    event_queue_free(&self->due);
    free(self->core.log);
    free(self->states);
    free(self->buffers);
    free(self);
}
