/* Gathers the evidence of a trace's clock, an event at a time, in the order of the file. */
#pragma once

#include "common/csrc/numbers.h"
#include "traces/csrc/reader.h"

typedef struct {
    int64_t last_event_ns, last_request_ns; /* INT64_MIN before the first */
    bool was_tied;
    clock_evidence evidence;
} clock_watch;

static inline void clock_watch_reset(clock_watch *self) {
    *self = (clock_watch){.last_event_ns = INT64_MIN, .last_request_ns = INT64_MIN};
}

/* A completion is stamped by the same clock as a request, so it gives a step, but no tie. */
static inline void clock_watch_note(clock_watch *self, int64_t time_ns, bool is_request) {
    clock_evidence *found = &self->evidence;
    if (UNLIKELY(found->step_count < CLOCK_STEPS) && time_ns != self->last_event_ns) {
        if (self->last_event_ns != INT64_MIN)
            found->steps_ns[found->step_count++] =
                (uint64_t)MAX(time_ns, self->last_event_ns) - (uint64_t)MIN(time_ns, self->last_event_ns);
        self->last_event_ns = time_ns;
    }
    if (!is_request)
        return;
    bool is_tied = time_ns == self->last_request_ns;
    found->ties += is_tied;
    found->tied_times += is_tied && !self->was_tied;
    self->was_tied = is_tied;
    self->last_request_ns = time_ns;
}
