#include "traces/csrc/formats/table_row.h"

#include <ctype.h>

enum { MOST_SPACES_IN_A_NAME = 7 };
#define DAY_NS (86400 * NS_PER_S)

const char TABLE_TIME_PROBLEM[] =
    "the time is not a number such as 1200 or 1.25, or a date such as 2024-01-31T12:00:00";

static char point_of(const line_layout *layout) {
    return layout->separator == ';' ? ',' : '.';
}

/* Leaves the count in the cell's `whole`. */
static inline bool read_count(const line_layout *layout, cell *item, row *values, uint64_t most) {
    return (item->is_whole || cell_as_count(item, point_of(layout), &item->whole, &values->may_be_rounded)) &&
           item->whole <= most;
}

static inline bool read_span(const line_layout *layout, const cell *item, int64_t unit_ns, decimal *span_ns) {
    if (item->is_whole) {
        *span_ns = (decimal){.scaled = (uint128)item->whole * (uint64_t)unit_ns};
        return true;
    }
    const char *at = item->start + (*item->start == '-' || *item->start == '+');
    return at < item->end && take_decimal(&at, (uint64_t)unit_ns, point_of(layout), span_ns) &&
           at == item->end;
}

static bool read_time(const line_layout *layout, const cell *item, row *values) {
    decimal time_ns;
    if (read_span(layout, item, layout->time_unit_ns, &time_ns)) {
        values->time_ns = *item->start == '-' ? -(int128)time_ns.scaled : (int128)time_ns.scaled;
        values->period_ns = time_ns.has_fraction ? 0 : (int128)layout->time_unit_ns << 32;
        values->has_fraction = time_ns.has_fraction;
        values->may_be_rounded = time_ns.may_be_rounded;
        return true;
    }
    bool has_date = false, is_clock = cell_as_clock(item, &values->time_ns, &has_date);
    values->period_ns = has_date ? 0 : DAY_NS;
    return is_clock;
}

static bool read_latency(const line_layout *layout, const cell *item, trace_event *event) {
    decimal latency_ns;
    if (!read_span(layout, item, layout->latency_unit_ns, &latency_ns)) {
        int128 clock_ns = 0;
        bool has_date = false;
        if (!cell_as_clock(item, &clock_ns, &has_date))
            return cell_is_missing(item);
        latency_ns.scaled = (uint128)clock_ns;
    }
    event->latency_ns = *item->start == '-' ? -1 : (int64_t)MIN(latency_ns.scaled, MAX_TRACE_TIME_NS);
    return latency_ns.scaled < MAX_TRACE_TIME_NS;
}

static bool read_disksim_flags(const cell *item, block_request *request) {
    if (!item->is_whole) {
        const char *at = item->start + (cell_length(item) > 2 && is_word(item->start, 2, "0X") ? 2 : 0);
        while (at < item->end && isxdigit((unsigned char)*at))
            at++;
        if (at < item->end || !cell_length(item))
            return false;
    }
    int last_digit = is_digit(item->end[-1]) ? item->end[-1] - '0' : upper_case(item->end[-1]) - 'A';
    request->op = last_digit & 1 ? OP_READ : OP_WRITE;
    return true;
}

/* This and the next few return what is wrong, or NULL. */
static const char *read_direction(const line_layout *layout, row *values, block_request *request) {
    const cell *item = cell_of(layout, values, COLUMN_OP);
    if (item) {
        values->has_no_op = layout->allows_blank_op && !cell_length(item);
        return values->has_no_op || cell_as_op(item, request) ? NULL
                                                              : "the op is not read, write, discard or flush";
    }
    if ((item = cell_of(layout, values, COLUMN_DISKSIM_FLAGS)))
        return read_disksim_flags(item, request) ? NULL : "the flags are not a hexadecimal number";
    bool is_true = false, means_read = cell_of(layout, values, COLUMN_IS_READ);
    item = cell_of(layout, values, means_read ? COLUMN_IS_READ : COLUMN_IS_WRITE);
    if (!item || !cell_as_boolean(item, &is_true))
        return "the direction is not 0 or 1";
    request->op = is_true == means_read ? OP_READ : OP_WRITE;
    return NULL;
}

static const char *read_range(const line_layout *layout, row *values) {
    cell *offset = &values->cells[COLUMN_OFFSET], *size = &values->cells[COLUMN_SIZE];
    bool has_offset = read_count(layout, offset, values, UINT64_MAX);
    bool has_size = read_count(layout, size, values, UINT64_MAX);
    values->has_no_range = !has_offset || !has_size;
    return !has_offset && !cell_is_missing(offset) ? "the offset is not a whole number"
           : !has_size && !cell_is_missing(size)   ? "the size is not a whole number"
                                                   : NULL;
}

static const char *read_device_number(const line_layout *layout, row *values, block_request *request) {
    cell *number = cell_of(layout, values, COLUMN_DEVICE_NUMBER);
    cell *major = cell_of(layout, values, COLUMN_MAJOR), *minor = cell_of(layout, values, COLUMN_MINOR);
    if (number) {
        if (!read_count(layout, number, values, UINT32_MAX))
            return "the device is not a number within the limit of 32 bits";
        request->device = (uint32_t)number->whole;
    } else if (major && minor) {
        if (!read_count(layout, major, values, (1 << 12) - 1) ||
            !read_count(layout, minor, values, (1 << 20) - 1))
            return "the major and minor numbers are not those of a device";
        request->device = (uint32_t)(major->whole << 20 | minor->whole);
    }
    request->queue = (uint16_t)request->device;
    return NULL;
}

static const char *read_details(const line_layout *layout, row *values, trace_event *event) {
    cell *item = cell_of(layout, values, COLUMN_LATENCY);
    if (item && !read_latency(layout, item, event))
        return "the latency is not a number below 73 years";
    if ((item = cell_of(layout, values, COLUMN_PID)) && !read_count(layout, item, values, UINT32_MAX)) {
        if (!cell_is_missing(item))
            return "the pid is not a number within the limit of 32 bits";
        item->whole = 0;
    }
    if ((item = cell_of(layout, values, COLUMN_FLAGS))) {
        if (!read_count(layout, item, values, REQUEST_PREFLUSH | REQUEST_FUA))
            return "the flags are not 0, 1 (flush first), 2 (FUA) or 3";
        event->request.flags |= (uint8_t)item->whole;
    }
    return NULL;
}

/* Where spaces separate the columns, the process's name has `name_words` of them. */
static const char *split_row(const line_layout *layout, const char *cursor, int name_words, row *values) {
    const char separator = layout->separator;
    bool has_ended = false;
    for (const column_role *role = layout->roles, *end = role + layout->column_count; role < end; role++) {
        cell *item = &values->cells[*role];
        if (UNLIKELY(name_words != 1) && *role == COLUMN_PROCESS) {
            *item = (cell){.start = after_spaces(cursor), .end = after_spaces(cursor)};
            const char *word = NULL;
            size_t length = 0;
            for (int words = 0; words < name_words && take_word(&cursor, &word, &length); words++)
                item->end = cursor;
            continue;
        }
        if (has_ended || !take_cell(&cursor, separator, item))
            return has_ended || *after_spaces(cursor) == '\n' ? "it has fewer" : "a quote is out of place";
        has_ended = *cursor == '\n';
        cursor += !has_ended;
    }
    while (!has_ended && (is_space(*cursor) || *cursor == separator))
        cursor++;
    return *cursor == '\n' || layout->allows_more_columns ? NULL : "it has more";
}

static const char *read_row(const line_layout *layout, const char *line, int name_words, row *values,
                            trace_event *event) {
    const char *problem = split_row(layout, line, name_words, values);
    if (problem)
        return problem;
    *event = (trace_event){.action = TRACE_ISSUE, .latency_ns = -1};
    values->time_ns = values->period_ns = 0;
    values->has_no_op = values->has_fraction = values->may_be_rounded = false;
    const cell *item = cell_of(layout, values, COLUMN_ACTION);
    values->is_other_action = item && !cell_as_action(item, &event->action);
    if (values->is_other_action)
        return cell_length(item) ? NULL : "the action is blank";
    if ((item = cell_of(layout, values, COLUMN_TIME)) && !read_time(layout, item, values))
        return TABLE_TIME_PROBLEM;
    problem = read_direction(layout, values, &event->request);
    problem = problem ? problem : read_range(layout, values);
    problem = problem ? problem : read_device_number(layout, values, &event->request);
    return problem ? problem : read_details(layout, values, event);
}

static bool read_row_with_spaced_name(const line_layout *layout, const char *line, row *values,
                                      trace_event *event) {
    if (layout->separator != ' ' || !cell_of(layout, values, COLUMN_PROCESS))
        return false;
    for (int words = 2; words <= MOST_SPACES_IN_A_NAME + 1; words++)
        if (!read_row(layout, line, words, values, event))
            return true;
    return !read_row(layout, line, 0, values, event);
}

const char *table_read_row(const line_layout *layout, const char *line, row *values, trace_event *event) {
    const char *problem = read_row(layout, line, 1, values, event);
    return UNLIKELY(problem) && !read_row_with_spaced_name(layout, line, values, event) ? problem : NULL;
}
