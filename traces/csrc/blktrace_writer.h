/* Writes binary blktrace, version 7, as one time-ordered stream like that of `blkparse -d`. */
#pragma once

#include "traces/csrc/reader.h"

typedef struct blktrace_writer blktrace_writer;

/* The caller keeps the file descriptor, and closes it. */
blktrace_writer *blktrace_writer_open(int descriptor, error_report *error);
void blktrace_writer_put(blktrace_writer *writer, trace_action action, const block_request *request,
                         uint8_t cpu);
bool blktrace_writer_finish(blktrace_writer *writer, error_report *error);
void blktrace_writer_close(blktrace_writer *writer);
