/*
 * Runs several streams of requests, such as fio jobs or tenants, on one drive. Each issues its requests in order,
 * and each request says what it waits for, which covers recorded times, fixed depths, rates and think times.
 */
#pragma once

#include "simulator/csrc/drivers.h"

/*
 * Once the request before it is issued, it waits until at most `most_outstanding` of its stream are, then for
 * `pause_ns`, and then until its `time_ns` after the stream's start.
 */
typedef struct {
    block_request request;
    int64_t pause_ns;
    uint32_t most_outstanding;
} paced_request;

typedef struct paced_source paced_source;
struct paced_source {
    /* As for a `request_source`. */
    ptrdiff_t (*fill)(paced_source *self, paced_request *requests, size_t capacity, error_report *error);
};

typedef struct {
    paced_source *source;
    run_statistics *statistics; /* also gets its requests, if not NULL; streams may share one */
    bool is_open_loop; /* latency counts from `time_ns`, even if the drive could not take the request then */
    /* It starts after the delay. What it issues during the ramp is not counted. INT64_MAX is no limit. */
    int64_t delay_ns, ramp_ns, runtime_ns;
    /* Results, on the clock of the statistics, which stands still until a phase has warmed up. */
    int64_t began_ns, ended_ns;
    uint64_t warm_up_requests;
} request_stream;

typedef struct stream_driver stream_driver;

stream_driver *streams_open(driver_run *run, error_report *error);
/* Begins a phase, and runs it up to the first request that counts. The caller keeps the streams. */
bool streams_warm_up(stream_driver *self, request_stream *streams, uint32_t count, error_report *error);
/* Runs the phase to its end. */
bool streams_run(stream_driver *self, error_report *error);
/* Writes out the rest of the list of requests. */
bool streams_finish(stream_driver *self, error_report *error);
void streams_close(stream_driver *self);
