/* One file of a trace, in any format, read as events in the order in which they were written. */
#pragma once

#include "common/csrc/numbers.h"
#include "traces/csrc/input_file.h"
#include "traces/csrc/name_table.h"

/* 64 PiB, and 73 years either side of zero: differences and sums of these cannot overflow. */
#define MAX_TRACE_OFFSET_BYTES (UINT64_C(1) << 56)
#define MAX_TRACE_TIME_NS (INT64_C(1) << 61)

typedef struct {
    block_request request; /* `op` is OP_KINDS for an event with no data that is not a flush */
    trace_action action;
    uint32_t process;   /* from `trace_file.processes` */
    int64_t latency_ns; /* read only if the file `has_latencies`; -1 if this line has none */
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
    bool units_are_open;
    /* A binary format has the first two, and a text format the third. Each line ends in a newline. */
    bool (*recognises)(const input_file *input);
    read_result (*read_record)(trace_file *file, trace_event *event, error_report *error);
    line_result (*parse_line)(trace_file *file, const char *line, trace_event *event);
    /* Optional: decides open units from the start of the file. */
    void (*choose_units)(trace_file *file);
} trace_format;

struct trace_file {
    input_file input;
    const trace_format *format;
    const line_layout *layout;
    name_table *processes, *device_names;
    bool has_latencies; /* a format sets it */
    int64_t time_unit_ns;
    uint32_t size_unit_bytes;
    bool time_unit_is_guess;
    uint64_t line_number, events, foreign_lines, first_foreign_line;
    uint64_t lost_events, last_origin; /* an origin is a device and a CPU, which number their own events */
    uint32_t last_sequence;
    bool line_is_unterminated;
    const char *problem;
};

extern const trace_format BLKTRACE_FORMAT, BLKPARSE_FORMAT, DISKSIM_FORMAT, TABLE_FORMAT;

/* Detects the format. An empty file has none, and no events. Close the file even if this fails. */
bool trace_file_open(trace_file *file, const char *path, const trace_options *options, error_report *error);
bool trace_file_rewind(trace_file *file, error_report *error);
read_result trace_file_next(trace_file *file, trace_event *event, error_report *error);

/* Sets an event's range, or returns what is wrong with it. Call it after setting `op`. */
static inline const char *set_range(block_request *request, uint64_t sector, uint64_t count,
                                    uint32_t count_bytes) {
    if (sector >= MAX_TRACE_OFFSET_BYTES / SECTOR_BYTES)
        return "the offset is over the limit of 64 PiB";
    uint64_t limit_bytes = request->op == OP_DISCARD ? MAX_TRACE_OFFSET_BYTES : MAX_TRANSFER_BYTES;
    if ((uint128)count * count_bytes > limit_bytes)
        return "the size is over the limit of 1 GiB";
    request->offset_bytes = sector * SECTOR_BYTES;
    request->size_bytes = count * count_bytes;
    return NULL;
}
