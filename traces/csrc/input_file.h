/* A window that slides over one source. */
#pragma once

#include "traces/csrc/source.h"

#include <stdbool.h>

/* Larger than any binary record, and the limit on a line. */
enum { INPUT_WINDOW_BYTES = 1 << 17 };

typedef struct {
    trace_source source;
    char *buffer, *next, *end; /* one byte past `end` may be written, and 16 read */
    uint64_t read_bytes, consumed_bytes;
    bool exhausted;
} input_file;

bool input_open(input_file *input, const trace_source *source, error_report *error);
void input_close(input_file *input);
bool input_rewind(input_file *input, error_report *error);

/* Drops what lies before `next`, and reads until the window is full or the file ends. */
bool input_refill(input_file *input, error_report *error);

static inline size_t input_available(const input_file *input) {
    return (size_t)(input->end - input->next);
}

static inline uint64_t input_position(const input_file *input) {
    return input->read_bytes - input_available(input);
}
