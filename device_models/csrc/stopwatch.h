/* Measures for how long at least one of several things was going on. A clock that is turned back counts no
 * time twice. */
#pragma once

#include "common/csrc/numbers.h"

typedef struct {
    uint32_t holders;
    int64_t since_ns, total_ns;
} stopwatch;

static inline void stopwatch_hold(stopwatch *watch, int64_t now_ns) {
    if (!watch->holders++)
        watch->since_ns = MAX(watch->since_ns, now_ns);
}

static inline void stopwatch_release(stopwatch *watch, int64_t now_ns) {
    if (!--watch->holders && now_ns > watch->since_ns) {
        watch->total_ns += now_ns - watch->since_ns;
        watch->since_ns = now_ns;
    }
}

/* For a watch on a single condition. */
static inline void stopwatch_set(stopwatch *watch, bool running, int64_t now_ns) {
    if (running && !watch->holders)
        stopwatch_hold(watch, now_ns);
    else if (!running && watch->holders)
        stopwatch_release(watch, now_ns);
}

static inline int64_t stopwatch_read_ns(const stopwatch *watch, int64_t now_ns) {
    return watch->total_ns + (watch->holders ? now_ns - watch->since_ns : 0);
}
