/*
 * A model that follows a clock outside it. Times here are on that clock, and the model's own begins at the
 * first request.
 *
 * A reply must leave before its request completes, by as long as it will travel. But the model knows of a
 * completion only on reaching it, so it is run that far ahead, and turned back for a request that arrives
 * meanwhile.
 *
 * The trace is what a tracer beside the client would see: it is on the outside clock, and a request ends when
 * its reply arrives. So the gaps in it are the client's own, however late the replies were.
 */
#pragma once

#include "device_models/csrc/device.h"
#include "simulator/csrc/statistics.h"

typedef struct live_drive live_drive;
typedef struct live_receipt live_receipt;

typedef struct {
    device *drive; /* its clock has not run */
    run_statistics *statistics;
    double slowdown;
    int trace_descriptor, requests_descriptor; /* files for a blktrace and a CSV, or -1 */
} live_settings;

typedef struct {
    uint64_t tag;
    int64_t due_ns;
    live_receipt *receipt; /* for the trace, or NULL; pass it to one of the two functions that take one */
} live_completion;

/* On the model's clock. `idle_ns` sums the pauses between requests that lasted over 10 ms on the outside
 * clock. */
typedef struct {
    uint64_t requests, bytes;
    double latency_sum_ns;
    int64_t idle_ns;
} live_totals;

live_drive *live_drive_open(const live_settings *settings, error_report *error);
void live_drive_close(live_drive *self);

/* Gives the completions that are due by `now_ns + ahead_ns`, one a call. */
advance_result live_drive_advance(live_drive *self, int64_t now_ns, int64_t ahead_ns,
                                  live_completion *completion, error_report *error);
/* When that next has something to do, or INT64_MAX. */
int64_t live_drive_next_ns(const live_drive *self, int64_t ahead_ns);
/* Runs to the next completion at once. A request must be outstanding. */
bool live_drive_skip_to_completion(live_drive *self, live_completion *completion, error_report *error);

/* First advance to the request's time until no completion is left. A time before the last request's counts
 * as that. */
bool live_drive_submit(live_drive *self, const block_request *request, uint64_t tag, error_report *error);

/* For a completion that a client learns of at that time, and for one that no client is told of. */
void live_drive_trace_reply(live_drive *self, live_receipt *receipt, int64_t time_ns, error_report *error);
void live_drive_trace_completion(live_drive *self, live_receipt *receipt, int64_t time_ns,
                                 error_report *error);
/* For a request that nothing turned out to wait for. The mark goes on its completion. */
void live_drive_trace_in_background(live_receipt *receipt);
/* Call it when a client's message arrives, before submitting its requests. */
void live_drive_trace_arrival(live_drive *self, int64_t time_ns);

uint64_t live_drive_outstanding(const live_drive *self);
live_totals live_drive_totals(const live_drive *self);

/* These write the rest of the two files. */
bool live_drive_finish_trace(live_drive *self, error_report *error);
bool live_drive_finish_requests(live_drive *self, error_report *error);
