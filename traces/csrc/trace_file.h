/* One file of a trace, in any format, read as events in the order in which they were written. */
#pragma once

#include "common/csrc/numbers.h"
#include "common/csrc/zone_commands.h"
#include "traces/csrc/input_file.h"
#include "traces/csrc/name_table.h"

/* 64 PiB, and 73 years either side of zero: differences and sums of these cannot overflow. */
#define MAX_TRACE_OFFSET_BYTES (UINT64_C(1) << 56)
#define MAX_TRACE_TIME_NS (INT64_C(1) << 61)

typedef struct {
    block_request request; /* `op` is OP_KINDS for an event with no data that is not a flush */
    trace_action action;
    uint32_t process;   /* from `trace_file.processes` */
    int64_t latency_ns; /* of a plain list's request, or -1; a lifecycle's events leave it unset */
} trace_event;

typedef enum { READ_EVENT, READ_END, READ_FAILED } read_result;

typedef enum {
    LINE_EVENT,
    LINE_IGNORED, /* part of the format, but not an event that matters */
    LINE_FOREIGN, /* not part of the format */
    LINE_BAD      /* looks like an event but is not one; `problem` says why */
} line_result;

typedef struct trace_file trace_file;

typedef struct {
    const char *name;
    bool has_lifecycle; /* holds queue, issue and completion events, from devices numbered major,minor */
    bool is_strict;     /* other lines may come only before and after the requests */
    /* A binary format has the first two. A text format has the third, and may have the first. */
    bool (*recognises)(const input_file *input);
    read_result (*read_record)(trace_file *file, trace_event *event, error_report *error);
    /* The line ends in a newline, at the file's `line_end`. */
    line_result (*parse_line)(trace_file *file, const char *line, trace_event *event);
    /* Optional. It looks through the start of the file, to settle the file's `reading`. */
    bool (*survey)(trace_file *file, error_report *error);
} trace_format;

/* A clock whose readings may be too large for nanoseconds in 64 bits, and may wrap. */
typedef struct {
    int128 first_ns, last_ns, wrapped_ns;
    int128 last_swap_ns; /* what swapping its day and its month would add to the last reading */
    bool started;
} trace_clock;

typedef struct driver_commands driver_commands;

/* What the user or a survey has settled of a format that is no table. */
typedef struct {
    int64_t time_unit_ns;
    uint32_t block_bytes;
    kernel_tracer tracer;
    driver_commands *commands; /* only for the last two tracers; the file's owner frees it */
} trace_reading;

struct trace_file {
    input_file input;
    const trace_format *format;
    const line_layout *layout;
    name_table *processes, *device_names;
    trace_reading reading;
    /* The rest begins again with a rewind. */
    trace_findings findings;
    uint64_t line_number, events, first_trailing_line, trailing_lines;
    const char *line_end, *problem;
    char problem_text[320];
    bool line_is_unterminated;
    trace_clock clock;
    uint64_t last_origin; /* blktrace: a device and a CPU, which number their own events */
    uint32_t last_sequence;
    uint32_t version; /* iolog */
    char queue_event; /* ftrace: blktrace's letter for the event that stands for Q */
};

extern const trace_format BLKTRACE_FORMAT, BLKPARSE_FORMAT, FTRACE_FORMAT, PERF_SCRIPT_FORMAT, IOLOG_FORMAT,
    TABLE_FORMAT, SNAPSHOT_FORMAT;

/* NULL if there is none. */
const trace_format *trace_format_named(const char *name);

/* Set the file's `input`, `format`, `layout` and names first. */
bool trace_file_rewind(trace_file *file, error_report *error);
/* For a survey. The line ends at the file's `line_end`. */
read_result trace_file_next_line(trace_file *file, const char **line, error_report *error);
read_result trace_file_next(trace_file *file, trace_event *event, error_report *error);

static inline void make_zeroing(block_request *request) {
    request->op = OP_DISCARD;
    request->flags |= REQUEST_ZEROES;
}

/*
 * Sets an event's range, or returns what is wrong with it. Call it after setting `op` and `flags`: with no
 * size, they decide between a flush and an event without data.
 */
static inline const char *set_range(block_request *request, uint128 offset_bytes, uint128 size_bytes) {
    if (UNLIKELY(is_zone_command(request->op))) {
        request->flags &= REQUEST_ALL_ZONES;
        offset_bytes = request->flags ? 0 : offset_bytes;
        size_bytes = 0;
    } else if (!size_bytes || request->op >= OP_FLUSH) {
        bool flushes = request->op == OP_FLUSH || (!size_bytes && request->flags & REQUEST_PREFLUSH);
        request->op = flushes ? OP_FLUSH : OP_KINDS;
        request->flags &= REQUEST_BACKGROUND;
        request->handle = 0;
        return NULL;
    }
    if (offset_bytes >= MAX_TRACE_OFFSET_BYTES)
        return "the offset is over the limit of 64 PiB";
    if (size_bytes > (request->op == OP_DISCARD ? MAX_TRACE_OFFSET_BYTES : MAX_TRANSFER_BYTES))
        return "the size is over the limit of 1 GiB";
    request->offset_bytes = (uint64_t)offset_bytes;
    request->size_bytes = (uint64_t)size_bytes;
    return NULL;
}
