/*
 * Spreads the requests that a coarse clock gave one time over that tick, in order. They get sorted uniform
 * times, which is what Poisson arrivals are once their number is known. A second reader, `lookahead`, runs a
 * tick ahead to count them, so that a tick of any size takes no memory.
 */
#pragma once

#include "common/csrc/random.h"
#include "traces/csrc/reader.h"

enum { LOOKAHEAD_REQUESTS = 256 };

/* Set the first two fields, and zero the rest. */
typedef struct {
    int64_t tick_ns;
    random_stream random;
    bool has_begun;
    uint64_t requests_left; /* in this tick */
    double share_left;
    int64_t width_ns;
    ptrdiff_t next, count;
    block_request upcoming[LOOKAHEAD_REQUESTS];
} tick_spreader;

/* Call it with the time of each request in turn. After the trace's last, it is ready for another pass.
 */
bool spread_time(tick_spreader *self, trace_reader *lookahead, int64_t *time_ns, error_report *error);
