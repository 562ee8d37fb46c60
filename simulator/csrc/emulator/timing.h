/* What every transport of a live drive is told about time, and reports of it. */
#pragma once

#include "simulator/csrc/emulator/live_drive.h"

/* A processor that has been idle for longer wakes more slowly. The round trip is measured at these two waits.
 */
enum { SHORT_WAIT_NS = 100000, LONG_WAIT_NS = 300000 };

/* The caller keeps what is named here, and closes it after the server. */
typedef struct {
    live_drive *model;
    device *const *flash_drives; /* for the write amplification in the totals */
    uint32_t flash_drive_count;
    /* A reply leaves early by the round trip, by its size's transfer time and, if its client has long been
     * asleep, by `slow_wake_ns`.
     */
    int64_t round_trip_ns, slow_wake_ns;
    double reply_ns_per_byte;
} timing_settings;

typedef struct {
    int64_t time_ns;
    live_totals model;
    uint64_t flash_bytes_programmed, host_bytes_settled;
    uint64_t replies_timed;
    int64_t late_sum_ns, late_max_ns;
    int64_t backing_wait_sum_ns; /* the part of the lateness for which the backing file was awaited */
} timing_totals;
