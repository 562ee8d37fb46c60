/* Reads a trace as a stream of the requests that the device saw, in order of time, starting at 0. */
#pragma once

#include "common/csrc/job.h"
#include "common/csrc/request.h"
#include "traces/csrc/formats/line_layout.h"
#include "traces/csrc/source.h"

typedef struct trace_reader trace_reader;

/* The events of a request's life that a capture may hold. A plain list of requests has only issues. */
typedef enum { TRACE_ISSUE, TRACE_QUEUE, TRACE_COMPLETE, TRACE_REQUEUE } trace_action;

/* The kernel's tracers that show requests, best first. Only one of a capture's is read. */
typedef enum { TRACER_BLOCK_RQ, TRACER_BLK, TRACER_DRIVER, TRACER_BLOCK_IO } kernel_tracer;

/* Beside the flags of request.h: the trace does not say when this request completed. */
enum { REQUEST_UNTIMED = 128 };

/* Those that the column `flags` of a table holds. */
enum { TABLE_FLAGS = 59 };

enum { TRACE_NAME_BYTES = 80 };

typedef struct {
    uint64_t hash;
    uint32_t pid, length; /* `text` is cut, if the length is over its room, and has no terminator */
    char text[TRACE_NAME_BYTES];
} trace_name;

/* What a trace says of a request, beside what a drive needs. */
typedef struct {
    int64_t latency_ns; /* from issue to completion, or -1 */
    uint32_t process;   /* its place in the facts' `processes`; 0 if unknown */
} request_detail;

typedef struct {
    uint32_t id;
    uint64_t end_bytes;  /* just past the highest byte that it touches */
    uint64_t base_bytes; /* added to its offsets */
} trace_device;

enum { MAX_TRACE_SELECTORS = 64 };

/* A device or a process that the user asked for. */
typedef struct {
    const char *text;
    int64_t number; /* what the text means as a device's id or a pid, or -1 */
} trace_selector;

/* The caller keeps what these point to, until the reader is closed. */
typedef struct {
    const char *format;        /* of a trace that is no table */
    const line_layout *layout; /* of one that is */
    int64_t time_unit_ns;      /* of an iolog, or 0 for the usual one */
    uint32_t block_bytes;      /* of the drives in a driver's events, or 0 to infer it */
    /* With none, all are kept. */
    const trace_selector *only_devices, *only_processes;
    size_t only_device_count, only_process_count;
    int64_t start_ns, end_ns; /* after the trace's first request; an end of 0 is none */
    /* Where each device goes, as found by an earlier pass. */
    const trace_device *devices;
    size_t device_count;
    bool keeps_zone_commands;
} trace_options;

/* What a replay assumes, besides a single device, when it starts without scanning the trace first. */
typedef struct {
    uint64_t end_bytes;
    bool has_no_writes;
} trace_assumptions;

enum { CLOCK_STEPS = 4096 };

/* What shows how often a trace's clock ticks. It is of all the events read, whether chosen or not. */
typedef struct {
    uint64_t ties, tied_times; /* requests with the time of the one before, and the times that have any */
    uint32_t step_count;
    uint64_t steps_ns[CLOCK_STEPS]; /* the first distances between the times of neighbours, without zeros */
} clock_evidence;

/* What was odd in the lines or records. */
typedef struct {
    uint64_t foreign_lines, first_foreign_line;
    uint64_t open_ended_line; /* the last, if it ends in a number with no newline after it */
    uint64_t lost_events;     /* by the tracer's own account */
    uint64_t without_op, rounded_numbers, clock_wraps, waits;
    uint64_t discards_without_range;
    uint32_t block_sizes; /* the sum of the distinct sizes that were inferred for drives' blocks */
} trace_findings;

typedef struct {
    const char *format;
    bool has_device_numbers, has_unnamed_processes;
    trace_action counted;
    kernel_tracer tracer;
    request_counts counts;
    int64_t duration_ns, longest_step_back_ns;
    size_t device_count;
    const trace_device *devices;
    uint64_t reissues;     /* issues that the kernel repeated, counted once */
    uint64_t without_data; /* events with no range that are not flushes, such as passthrough commands */
    uint64_t zone_commands_left_out;
    uint64_t zeroings;         /* write-zeroes commands, which are among the discards */
    uint64_t too_late_to_sort; /* events further out of order than the reader looks ahead */
    uint32_t highest_handle;
    trace_findings findings;
    const clock_evidence *clock;
    uint64_t completions, completions_without_issue, issues_without_completion;
    /* Devices with events of a kind that is not counted. */
    size_t other_device_count;
    const trace_device *other_devices;
    /* Each list begins with a blank. If devices have names, their ids are places in that list. */
    size_t process_count, device_name_count;
    const trace_name *processes, *device_names;
} trace_facts;

/* The format of a file that starts with these bytes, or NULL. Tables are not recognised here. */
const char *trace_format_in(const char *head, size_t head_bytes, error_report *error);

/* Several sources are the per-CPU files of one binary capture. */
trace_reader *trace_open(const trace_source *sources, size_t source_count, const trace_options *options,
                         job_control *job, error_report *error);
void trace_close(trace_reader *reader);

/* Returns how many it wrote: 0 at the end, -1 on failure. `details` may be NULL. */
ptrdiff_t trace_read(trace_reader *reader, block_request *requests, request_detail *details, size_t capacity,
                     error_report *error);
/* Once, before any read: puts the first requests into the facts, and keeps them for `trace_read`. */
bool trace_peek(trace_reader *reader, size_t count, error_report *error);
/* From now on, a request that goes against these is put into the facts, and fails the read. */
void trace_assume(trace_reader *reader, const trace_assumptions *assumptions);
/* Reads to the end, for the facts alone. */
bool trace_scan(trace_reader *reader, error_report *error);
/* Reads to the end, into a file that the format `snapshot` reads on this kind of machine. */
bool trace_write_snapshot(trace_reader *reader, int descriptor, error_report *error);
/* Of what has been read so far. */
const trace_facts *trace_facts_of(trace_reader *reader);
