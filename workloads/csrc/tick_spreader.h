/*
 * Spreads the requests that a coarse clock gave one time over that tick, in order. They get sorted uniform
 * times, which is what Poisson arrivals are once their number is known. A second reader, the scout, runs a
 * tick ahead to count them, so that a tick of any size takes no memory.
 */
#pragma once

#include "common/csrc/random.h"
#include "traces/csrc/reader.h"

enum { SCOUTED_REQUESTS = 256 };

/* Set the first two fields, and zero the rest. */
typedef struct {
    int64_t tick_ns;
    random_stream random;
    bool has_begun;
    uint64_t requests_left; /* in this tick */
    double share_left;
    int64_t width_ns;
    ptrdiff_t next, count;
    block_request scouted[SCOUTED_REQUESTS];
} tick_spreader;

/* Takes the time of each request of the scout's trace in turn. After the last, it is ready for a new scout.
 */
bool spread_time(tick_spreader *self, trace_reader *scout, int64_t *time_ns, error_report *error);
