/*
 * Runs several streams of requests, such as fio jobs or tenants, on one drive. Each issues its requests in
 * order, and each request says what it waits for, which covers recorded times, fixed depths, rates and think
 * times.
 */
#pragma once

#include "simulator/csrc/drivers.h"

/*
 * Once the request before it is issued, it waits until at most `most_outstanding` of its stream are, then for
 * `pause_ns`, and then until its `time_ns` after the stream's start. Those in the background do not count as
 * outstanding.
 */
typedef struct {
    block_request request;
    int64_t pause_ns;
    uint32_t most_outstanding;
    bool is_idle; /* nothing is issued after the wait, which still counts in the stream's time */
} paced_request;

typedef enum { SOURCE_GOES_ON, SOURCE_IS_DONE, SOURCE_HAS_FAILED } source_verdict;

typedef struct paced_source paced_source;
struct paced_source {
    /* As for a `request_source`. */
    ptrdiff_t (*fill)(paced_source *self, paced_request *requests, size_t capacity, error_report *error);
    /* If not NULL, it sees each completion, and can end its stream at once. */
    source_verdict (*observe)(paced_source *self, const device_completion *done);
};

/* The streams that a stream's end stops. Those that are running leave out any that is still in its ramp. */
typedef enum { STREAM_ENDS_NONE, STREAM_ENDS_GROUP, STREAM_ENDS_RUNNING, STREAM_ENDS_ALL } stream_ends;

enum { PAGE_CACHE_PAGE_BYTES = 4096 };

/* The depths 1, 2 to 3, 4 to 7 and so on, up to 64 and over. */
enum { DEPTH_LEVELS = 7 };

typedef struct {
    paced_source *source;
    run_statistics *statistics; /* also gets its requests, if not NULL; streams may share one */
    bool is_open_loop; /* latency counts from `time_ns`, even if the drive could not take the request then */
    /* It starts after the delay. What it issues during the ramp is not counted. INT64_MAX is no limit. */
    int64_t delay_ns, ramp_ns, runtime_ns;
    /* A source that reads the clock is asked for one request, when fewer than this are outstanding. */
    uint32_t asks_below;
    /* If the runtime cuts it short, it lasts until then even if idle, and may then flush. */
    bool fills_runtime, ends_with_flush;
    uint64_t flush_offset_bytes; /* in the namespace that this flush is for */
    bool ends_by_itself;         /* even if its runtime never passes */
    bool pads_to_pages; /* the drive gets the whole pages that a request touches, and the results do not */
    /* It starts only when these earlier streams of the phase have ended. */
    uint32_t first_awaited, awaited_count;
    stream_ends ends;
    bool ends_only_by_failing;
    uint32_t group;
    /* A flow's streams issue in the ratio of their weights. One that is ahead drains and sleeps, or else
     * waits. */
    uint32_t flow_id, flow_weight;
    int64_t flow_sleep_ns;
    /* Results, on the clock of the statistics, which stands still until a phase has warmed up. */
    int64_t began_ns, ended_ns;
    bool was_stopped; /* by another stream, or by its source's verdict */
    uint64_t warm_up_requests;
    uint64_t issued_by_depth[DEPTH_LEVELS];
} request_stream;

typedef struct stream_driver stream_driver;

stream_driver *streams_open(driver_run *run, error_report *error);
/*
 * Begins a phase, and runs it up to the first request that counts. The caller keeps the streams. In the list
 * of requests, their numbers go on from those of the phase before.
 */
bool streams_warm_up(stream_driver *self, request_stream *streams, uint32_t count, error_report *error);
/* Runs the phase to its end. */
bool streams_run(stream_driver *self, error_report *error);
/* Writes out the rest of the list of requests. */
bool streams_finish(stream_driver *self, error_report *error);
/* How far the warm-ups have put the clock of the statistics behind the drive's. */
int64_t streams_uncounted_ns(const stream_driver *self);
void streams_close(stream_driver *self);
