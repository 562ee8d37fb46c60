/* The files of one capture, read as a single stream of events: per-CPU files are merged by time. */
#pragma once

#include "common/csrc/event_queue.h"
#include "traces/csrc/trace_file.h"

typedef struct {
    trace_file file;
    trace_event upcoming;
} capture_part;

typedef struct {
    capture_part *parts;
    size_t part_count;
    const trace_file *leader; /* the first */
    event_queue by_time;
    name_table processes, device_names;
} capture;

/* Close it even if this fails. */
bool capture_open(capture *self, const trace_source *sources, size_t source_count,
                  const trace_options *options, error_report *error);
void capture_close(capture *self);
bool capture_rewind(capture *self, error_report *error);
read_result capture_next(capture *self, trace_event *next, error_report *error);
void capture_report_progress(const capture *self, job_control *job);
