/* Turns a trace into a stream for a replay: when each request goes, where, and whether it counts. */
#pragma once

#include "simulator/csrc/streams.h"
#include "traces/csrc/reader.h"

typedef enum { PACE_RECORDED, PACE_DEPTH, PACE_THINK } replay_pace;

typedef struct {
    replay_pace pace;
    uint32_t depth;
    double speed;        /* recorded times are divided by it */
    double offset_scale; /* at most 1; moves whole MiB, so that short runs stay sequential */
    int64_t warm_up_ns;  /* of the trace's own time */
    uint64_t warm_up_requests;
    int32_t queue; /* for all its requests, or -1 to keep the trace's */
    bool reads_only;
} trace_pacing;

typedef struct {
    uint64_t untimed;  /* requests whose recorded latency was guessed, for think times */
    uint64_t left_out; /* as they are not reads */
} pacer_facts;

/* Opens the trace again for a repeat. `*reader` is NULL if there is none, and the result false on failure. */
typedef bool (*reopen_function)(trace_reader **reader);

/* The caller keeps the readers. */
paced_source *trace_pacer_open(trace_reader *reader, reopen_function reopen, const trace_pacing *pacing,
                               error_report *error);
const pacer_facts *trace_pacer_facts(const paced_source *source);
void trace_pacer_close(paced_source *source);
