/* The formats that are not tables: finding one by its name, or by the start of a file. */
#include "common/csrc/fail.h"
#include "traces/csrc/trace_file.h"

#include <stdlib.h>
#include <string.h>

static const trace_format *const FORMATS[] = {&BLKTRACE_FORMAT, &IOLOG_FORMAT, &BLKPARSE_FORMAT,
                                              &PERF_SCRIPT_FORMAT, &FTRACE_FORMAT};

const trace_format *trace_format_named(const char *name) {
    for (size_t index = 0; index < COUNT_OF(FORMATS); index++)
        if (!strcmp(FORMATS[index]->name, name))
            return FORMATS[index];
    return strcmp(SNAPSHOT_FORMAT.name, name) ? NULL : &SNAPSHOT_FORMAT;
}

static bool parses_a_line(const input_file *input, const trace_format *format, name_table *names) {
    trace_file trial = {.processes = names, .device_names = names};
    for (const char *line = input->next; line < input->end; line = trial.line_end + 1) {
        trace_event event;
        trial.line_end = memchr(line, '\n', (size_t)(input->end - line) + 1);
        if (format->parse_line(&trial, line, &event) == LINE_EVENT)
            return true;
    }
    return false;
}

const char *trace_format_in(const char *head, size_t head_bytes, error_report *error) {
    char *copy = allocate(head_bytes + 16, 1, error);
    const char *found = NULL;
    name_table names;
    if (name_table_init(&names, error) && copy) {
        input_file input = {.next = memcpy(copy, head, head_bytes), .end = copy + head_bytes};
        *input.end = '\n';
        for (size_t index = 0; index < COUNT_OF(FORMATS) && !found; index++) {
            const trace_format *format = FORMATS[index];
            if (format->recognises ? format->recognises(&input) : parses_a_line(&input, format, &names))
                found = format->name;
        }
    }
    name_table_free(&names);
    free(copy);
    return found;
}
