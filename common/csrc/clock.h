/* The machine's clocks. Models never read them. */
#pragma once

#include "common/csrc/numbers.h"

#include <time.h>

static inline int64_t read_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t monotonic_ns(void) {
    return read_clock_ns(CLOCK_MONOTONIC);
}
