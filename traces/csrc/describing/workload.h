/* The workload in a trace, surveyed in one pass and in memory that does not grow with its length. */
#pragma once

#include "common/csrc/histogram.h"
#include "traces/csrc/reader.h"

enum { FOOTPRINT_BLOCK_BYTES = 4096, RECENT_TRANSFERS = 16, BURST_WINDOWS = 5 };
enum { ARRIVAL_STEPS = 1000, SAMPLED_REQUESTS = 16384, MAX_IN_FLIGHT = 1048576 };

typedef struct {
    uint64_t max;
    histogram_bin bins[HISTOGRAM_BINS];
} surveyed_values;

/* Of a device's or a process's requests. */
typedef struct {
    request_counts counts;
    uint64_t successors; /* reads and writes that came after another on their device */
    uint64_t sequential; /* those that began where it ended */
    uint64_t timed;
    double latency_sum_ns;
} group_totals;

typedef struct {
    uint32_t id, in_flight, max_in_flight;
    group_totals totals;
    uint64_t touched_blocks; /* a count only if the whole footprint is exact */
    double seek_sum_bytes;
    uint64_t recent_ends_bytes[RECENT_TRANSFERS];
} surveyed_device;

typedef struct {
    double blocks, variance; /* the variance is 0 if every block was counted */
} footprint_estimate;

typedef struct {
    uint64_t requests, bytes_read, bytes_written;
    uint32_t max_in_flight;
} arrival_step;

/* Time in windows of one width, the first of which starts at 0. */
typedef struct {
    int64_t width_ns, peak_start_ns;
    uint64_t peak_requests, peak_bytes, used_windows;
    int64_t end_ns; /* this and the rest are of the open window */
    uint64_t requests, bytes;
} burst_window;

typedef struct {
    int64_t last_ns;
    int64_t tick_ns; /* the largest power of ten, up to a second, that divides every time */
    double gap_square_sum_ns2;
    surveyed_values gaps_ns;
    burst_window windows[BURST_WINDOWS];
    int64_t step_ns;
    size_t step; /* the last that is in use */
    arrival_step steps[ARRIVAL_STEPS];
} arrival_survey;

typedef struct {
    uint64_t number;
    int64_t time_ns;
    uint64_t offset_bytes, size_bytes;
    uint32_t device, op;
} sampled_request;

typedef struct {
    uint64_t requests, preflushes, fuas, unaligned;
    surveyed_values sizes_bytes[OP_KINDS], latencies_ns[OP_KINDS];
    surveyed_values seeks_bytes; /* those that are not 0 */
    uint64_t successors[OP_KINDS], sequential[OP_KINDS], continuing, backward_seeks;
    /* Requests in flight as each timed one is issued, itself included. */
    surveyed_values depths;
    bool is_too_deep;
    int64_t first_timed_ns, last_completion_ns, busy_ns;
    footprint_estimate read, written, touched;
    arrival_survey arrivals;
    /* A request is in the sample with a chance of 1 in 2^sample_shift. */
    uint32_t sample_shift;
    size_t sample_count;
    sampled_request sample[SAMPLED_REQUESTS];
    size_t device_count, process_count;
    surveyed_device *devices;
    group_totals *processes; /* by the reader's numbers */
} workload_survey;

/* Reads the trace to its end. */
workload_survey *workload_survey_of(trace_reader *reader, error_report *error);
void workload_survey_free(workload_survey *survey);
