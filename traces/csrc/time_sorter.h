/*
 * Puts nearly sorted events in order of time, within a bounded window. Events that arrive in order go through
 * a ring at no cost; only the stragglers go through a heap.
 */
#pragma once

#include "common/csrc/event_queue.h"
#include "common/csrc/slab.h"
#include "traces/csrc/trace_file.h"

/* The window is refilled when it has shrunk to the reach. */
enum { SORT_REACH_EVENTS = 1 << 16, SORT_WINDOW_EVENTS = SORT_REACH_EVENTS + 256 };

typedef struct {
    trace_event *ring;
    size_t ring_first, ring_end, ring_count;
    event_queue stragglers;
    slab straggler_records;
    trace_event popped_straggler;
    int64_t newest_ns, longest_step_back_ns;
} time_sorter;

bool sorter_init(time_sorter *sorter, error_report *error);
void sorter_free(time_sorter *sorter);

/* An event is written here and then pushed, which saves a copy. The window must not be full. */
static inline trace_event *sorter_room(time_sorter *sorter) {
    return &sorter->ring[sorter->ring_end];
}

bool sorter_push(time_sorter *sorter, error_report *error);
/* The event lasts until the next call. */
const trace_event *sorter_pop(time_sorter *sorter);

/* An event that will probably be taken after so many others, to prefetch for. It may be stale. */
static inline const trace_event *sorter_peek(const time_sorter *sorter, size_t later) {
    return &sorter->ring[(sorter->ring_first + later) % SORT_WINDOW_EVENTS];
}

static inline size_t sorter_count(const time_sorter *sorter) {
    return sorter->ring_count + sorter->stragglers.count;
}
