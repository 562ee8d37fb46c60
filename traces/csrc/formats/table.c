/* A request on each line, in the columns that a `line_layout` names. */
#include "traces/csrc/formats/cells.h"
#include "traces/csrc/formats/kernel_text.h"

#include <ctype.h>
#include <stdio.h>

enum { MOST_SPACES_IN_A_NAME = 7, NAME_ROOM_BYTES = 1024 };
#define DAY_NS (86400 * NS_PER_S)

static const char TIME_PROBLEM[] = "the time is not a number such as 1200 or 1.25, or a date such as 2024-01-31T12:00:00";

/* One line's values. Names are looked up only once all of it has been understood. */
typedef struct {
    int128 time_ns, period_ns; /* the period after which this kind of clock may wrap, or 0 */
    uint64_t offset, size, device, major, pid;
    cell device_name, host, process;
    const char *last_number_end;
    bool has_no_range, has_no_op, is_other_action, has_fraction, may_be_rounded;
} row;

static char point_of(const line_layout *layout) {
    return layout->separator == ';' ? ',' : '.';
}

__attribute__((always_inline)) static inline bool read_count(const line_layout *layout, const cell *item, row *values, uint64_t *count) {
    *count = item->whole;
    values->last_number_end = item->end;
    return item->is_whole || cell_as_count(item, point_of(layout), count, &values->may_be_rounded);
}

__attribute__((always_inline)) static inline bool read_span(const line_layout *layout, const cell *item, int64_t unit_ns, row *values, decimal *span_ns) {
    values->last_number_end = item->end;
    if (item->is_whole) {
        *span_ns = (decimal){.scaled = (uint128)item->whole * (uint64_t)unit_ns};
        return true;
    }
    const char *at = item->start + (*item->start == '-' || *item->start == '+');
    return at < item->end && take_decimal(&at, (uint64_t)unit_ns, point_of(layout), span_ns) && at == item->end;
}

static bool read_time(const line_layout *layout, const cell *item, row *values) {
    decimal time_ns;
    if (read_span(layout, item, layout->time_unit_ns, values, &time_ns)) {
        values->time_ns = *item->start == '-' ? -(int128)time_ns.scaled : (int128)time_ns.scaled;
        values->period_ns = time_ns.has_fraction ? 0 : (int128)layout->time_unit_ns << 32;
        values->has_fraction = time_ns.has_fraction;
        values->may_be_rounded |= time_ns.may_be_rounded;
        return true;
    }
    bool has_date = false, is_clock = cell_as_clock(item, &values->time_ns, &has_date);
    values->period_ns = has_date ? 0 : DAY_NS;
    return is_clock;
}

static bool read_latency(const line_layout *layout, const cell *item, row *values, trace_event *event) {
    decimal latency_ns;
    if (!read_span(layout, item, layout->latency_unit_ns, values, &latency_ns))
        return cell_is_missing(item);
    event->latency_ns = *item->start == '-' ? -1 : (int64_t)MIN(latency_ns.scaled, MAX_TRACE_TIME_NS);
    return latency_ns.scaled < MAX_TRACE_TIME_NS;
}

static bool read_disksim_flags(const cell *item, block_request *request) {
    const char *start = item->start + (cell_length(item) > 2 && is_word(item->start, 2, "0X") ? 2 : 0);
    for (const char *at = start; !item->is_whole && at < item->end; at++)
        if (!isxdigit((unsigned char)*at))
            return false;
    if (start == item->end)
        return false;
    char last = upper_case(item->end[-1]);
    request->op = (is_digit(last) ? last - '0' : last - 'A') & 1 ? OP_READ : OP_WRITE;
    return true;
}

/* Returns what is wrong with the cell, or NULL. */
__attribute__((always_inline)) static inline const char *read_cell(const line_layout *layout, column_role role, const cell *item, row *values,
                             trace_event *event) {
    block_request *request = &event->request;
    uint64_t flags = 0;
    bool truth = false;
    switch (role) {
    case COLUMN_UNUSED:
        return NULL;
    case COLUMN_TIME:
        return read_time(layout, item, values) ? NULL : TIME_PROBLEM;
    case COLUMN_OP:
        values->has_no_op = layout->allows_blank_op && !cell_length(item);
        return values->has_no_op || cell_as_op(item, request) ? NULL : "the op is not read, write, discard or flush";
    case COLUMN_IS_READ:
    case COLUMN_IS_WRITE:
        if (!cell_as_truth(item, &truth))
            return "the direction is not 0 or 1";
        request->op = truth == (role == COLUMN_IS_READ) ? OP_READ : OP_WRITE;
        return NULL;
    case COLUMN_DISKSIM_FLAGS:
        values->last_number_end = item->is_whole && item->whole <= 1 ? NULL : item->end;
        return read_disksim_flags(item, request) ? NULL : "the flags are not a hexadecimal number";
    case COLUMN_OFFSET:
    case COLUMN_SIZE:
        if (read_count(layout, item, values, role == COLUMN_SIZE ? &values->size : &values->offset))
            return NULL;
        values->has_no_range = true;
        return cell_is_missing(item) ? NULL
               : role == COLUMN_SIZE ? "the size is not a whole number"
                                     : "the offset is not a whole number";
    case COLUMN_DEVICE:
        values->device_name = *item;
        values->last_number_end = item->end;
        return NULL;
    case COLUMN_HOST:
        values->host = *item;
        return NULL;
    case COLUMN_DEVICE_NUMBER:
        return read_count(layout, item, values, &values->device) && values->device <= UINT32_MAX
                   ? NULL
                   : "the device is not a number within the limit of 32 bits";
    case COLUMN_MAJOR:
        values->major = item->whole;
        return item->is_whole && item->whole < 1 << 12 ? NULL : "the major number is not one of a device";
    case COLUMN_MINOR:
        values->device = item->whole;
        return item->is_whole && item->whole < 1 << 20 ? NULL : "the minor number is not one of a device";
    case COLUMN_LATENCY:
        return read_latency(layout, item, values, event) ? NULL : "the latency is not a number below 73 years";
    case COLUMN_PID:
        if (read_count(layout, item, values, &values->pid))
            return values->pid <= UINT32_MAX ? NULL : "the pid is over the limit of 32 bits";
        values->pid = 0;
        return cell_is_missing(item) ? NULL : "the pid is not a number";
    case COLUMN_PROCESS:
        values->process = *item;
        return NULL;
    case COLUMN_FLAGS:
        if (!read_count(layout, item, values, &flags) || flags > (REQUEST_PREFLUSH | REQUEST_FUA))
            return "the flags are not 0, 1 (flush first), 2 (FUA) or 3";
        request->flags |= (uint8_t)flags;
        return NULL;
    case COLUMN_ACTION:
        values->is_other_action = cell_length(item) != 1 || !action_of_letter(*item->start, &event->action);
        return NULL;
    }
    return NULL;
}

/* Where spaces separate the columns, the process's name has `name_words` of them. */
static const char *read_row(const line_layout *layout, const char *cursor, int name_words, row *values,
                            trace_event *event) {
    *event = (trace_event){.action = TRACE_ISSUE, .latency_ns = -1};
    *values = (row){0};
    const char separator = layout->separator, *first_problem = NULL;
    for (uint32_t column = 0; column < layout->column_count; column++) {
        column_role role = layout->roles[column];
        if (UNLIKELY(role == COLUMN_PROCESS && !name_words))
            continue;
        if (separator == ' ' ? *(cursor = after_spaces(cursor)) == '\n' : column && *cursor++ != separator)
            return first_problem ? first_problem : "it has fewer";
        cell item;
        item.whole = 0;
        if (!take_cell(&cursor, separator, &item))
            return "a quote is out of place";
        const char *word = NULL;
        size_t length = 0;
        for (int words = 1; role == COLUMN_PROCESS && words < name_words && take_word(&cursor, &word, &length); words++)
            item.end = cursor;
        const char *problem = read_cell(layout, role, &item, values, event);
        first_problem = first_problem ? first_problem : problem;
    }
    while (is_space(*cursor) || *cursor == separator)
        cursor++;
    if (values->is_other_action)
        return NULL;
    return first_problem ? first_problem : *cursor == '\n' || layout->allows_more_columns ? NULL : "it has more";
}

static bool read_row_with_spaced_name(const line_layout *layout, const char *line, row *values, trace_event *event) {
    bool has_name = false;
    for (uint32_t column = 0; column < layout->column_count; column++)
        has_name |= layout->separator == ' ' && layout->roles[column] == COLUMN_PROCESS;
    for (int words = 2; has_name && words <= MOST_SPACES_IN_A_NAME + 1; words++)
        if (!read_row(layout, line, words, values, event))
            return true;
    return has_name && !read_row(layout, line, 0, values, event);
}

/* Counts from the first reading, and goes on past the end of a 32-bit counter or of a day. */
static int128 continue_clock(trace_file *file, const row *values) {
    trace_clock *clock = &file->clock;
    if (UNLIKELY(!clock->started))
        *clock = (trace_clock){values->time_ns, values->time_ns, 0, true};
    int128 step_ns = values->time_ns - clock->last_ns, period_ns = values->period_ns;
    int128 length_ns = step_ns < 0 ? -step_ns : step_ns;
    if (UNLIKELY(length_ns > period_ns - period_ns / 8) && length_ns < period_ns &&
        MAX(values->time_ns, clock->last_ns) < period_ns && (step_ns < 0 || file->findings.clock_wraps)) {
        /* A step forwards is a straggler from before the wrap. */
        clock->wrapped_ns += step_ns < 0 ? period_ns : -period_ns;
        file->findings.clock_wraps += step_ns < 0 ? 1 : UINT64_MAX;
    }
    clock->last_ns = values->time_ns;
    return values->time_ns + clock->wrapped_ns - clock->first_ns;
}

static uint32_t number_of_name(name_table *names, uint64_t pid, const cell *first, const cell *name) {
    if (!first && !name->is_quoted)
        return name_table_number(names, (uint32_t)pid, name->start ? name->start : "", cell_length(name));
    char text[NAME_ROOM_BYTES];
    size_t length = first ? cell_append_text(first, text, 0, sizeof text / 2) : 0;
    if (first)
        text[length++] = '_';
    return name_table_number(names, (uint32_t)pid, text, cell_append_text(name, text, length, sizeof text));
}

static const char *complete_event(trace_file *file, const row *values, trace_event *event) {
    const line_layout *layout = file->layout;
    block_request *request = &event->request;
    if (UNLIKELY(values->has_fraction && layout->time_must_be_whole))
        return "earlier times were whole and so taken as nanoseconds, but this one has a fraction (--time-unit "
               "states the unit)";
    int128 time_ns = continue_clock(file, values) - (layout->time_is_completion ? MAX(event->latency_ns, 0) : 0);
    if (time_ns > MAX_TRACE_TIME_NS || time_ns < -MAX_TRACE_TIME_NS)
        return "the time is over the limit of 73 years from the first (--time-unit states the unit)";
    request->time_ns = (int64_t)time_ns;
    request->device = (uint32_t)(values->major << 20 | values->device);
    request->queue = (uint16_t)request->device;
    if (values->device_name.start) {
        request->device =
            number_of_name(file->device_names, 0, values->host.start ? &values->host : NULL, &values->device_name);
        request->queue = (uint16_t)(request->device ? request->device - 1 : 0);
        if (file->device_names->overflowed)
            return "the trace names over 65,536 devices; check its columns";
    }
    if (values->pid || values->process.start)
        event->process = number_of_name(file->processes, values->pid, NULL, &values->process);
    const char *problem = set_range(request, (uint128)values->offset * layout->offset_unit_bytes,
                                    values->has_no_range ? 0 : (uint128)values->size * layout->size_unit_bytes);
    if (values->has_no_range && request->op != OP_FLUSH)
        return "only a flush can do without an offset and a size";
    file->findings.rounded_numbers += values->may_be_rounded && !layout->has_rows;
    note_open_number(file, values->last_number_end);
    return problem;
}

/* A damaged request is an error, whereas a title or a trailer is only skipped. */
static bool resembles_a_request(const trace_file *file, const char *line) {
    if (memchr(line, 0, (size_t)(file->line_end - line)) && (!file->events || !*line))
        return false;
    if (file->layout->has_rows || (file->events && (is_digit(*after_spaces(line)) || file->line_is_unterminated)))
        return true;
    uint32_t numbers = 0;
    cell item;
    for (const char *at = line; take_cell(&at, file->layout->separator, &item); at++) {
        numbers += cell_length(&item) && is_digit(*item.start);
        if (*at == '\n')
            break;
    }
    return numbers + 1 >= file->layout->number_count && numbers;
}

static line_result classify_other_line(trace_file *file, const char *line, const char *problem) {
    const line_layout *layout = file->layout;
    const char *text = line;
    while (is_space(*text) || *text == layout->separator)
        text++;
    bool is_rule = text[strspn(text, "-=+| \t\r")] == '\n';
    if (!layout->has_rows && (is_rule || (*layout->header && begins_with(after_spaces(line), layout->header))))
        return LINE_IGNORED;
    uint64_t lost = 0;
    const char *count = begins_with(text, "Possibly lost ") ? text + strlen("Possibly lost ") : "";
    if (*count && take_digits(&count, &lost)) {
        file->findings.lost_events += lost;
        return LINE_IGNORED;
    }
    if (file->line_number < layout->header_line || !resembles_a_request(file, line))
        return LINE_FOREIGN;
    if (problem == TIME_PROBLEM)
        return bad_line(file, problem);
    snprintf(file->problem_text, sizeof file->problem_text, "expected %s, but %s", layout->shape, problem);
    return bad_line(file, file->problem_text);
}

static line_result parse_line(trace_file *file, const char *line, trace_event *event) {
    const line_layout *layout = file->layout;
    if (UNLIKELY(file->line_number <= layout->header_line))
        return file->line_number == layout->header_line ? LINE_IGNORED : classify_other_line(file, line, "");
    if (UNLIKELY(*line == '#' && !layout->has_rows))
        return LINE_IGNORED;
    row values;
    const char *problem = read_row(layout, line, 1, &values, event);
    if (UNLIKELY(problem) && !read_row_with_spaced_name(layout, line, &values, event))
        return classify_other_line(file, line, problem);
    file->findings.without_op += values.has_no_op;
    if (values.is_other_action || values.has_no_op)
        return LINE_IGNORED;
    file->problem = complete_event(file, &values, event);
    return file->problem ? LINE_BAD : LINE_EVENT;
}

const trace_format TABLE_FORMAT = {.name = "table", .is_strict = true, .parse_line = parse_line};
