/* A request on each line, in the columns that a `line_layout` names. */
#include "traces/csrc/formats/fields.h"

static line_result parse_line(trace_file *file, const char *line, trace_event *event) {
    (void)file;
    (void)line;
    (void)event;
    return LINE_FOREIGN;
}

const trace_format TABLE_FORMAT = {.name = "table", .parse_line = parse_line};
