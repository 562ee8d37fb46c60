#include "traces/csrc/formats/table_row.h"

#include "traces/csrc/formats/write_hints.h"

#include <ctype.h>

enum { MOST_SPACES_IN_A_NAME = 7 };

const char TABLE_TIME_PROBLEM[] =
    "the time is not a number such as 1200 or 1.25, or a date such as 2024-01-31T12:00:00";
const char TABLE_OP_PROBLEM[] =
    "the op is not read, write, discard or flush (--columns read=WORD,write=WORD names yours)";

/* Cells may be separated by the character that is the point in a quoted one. */
static inline char point_in(const line_layout *layout, const cell *item) {
    return (char)(layout->point == layout->separator && !item->is_quoted ? '.' : layout->point);
}

__attribute__((noinline)) static bool read_odd_count(const line_layout *layout, cell *item, row *values) {
    char text[NUMBER_ROOM_BYTES];
    cell plain = *item;
    cell_without_groups(item, layout->group, text, &plain);
    return cell_as_count(&plain, point_in(layout, item), &item->whole, &values->may_be_rounded);
}

/* Leaves the count in the cell's `whole`. */
static inline bool read_count(const line_layout *layout, cell *item, row *values, uint64_t most) {
    return (item->is_whole || read_odd_count(layout, item, values)) && item->whole <= most;
}

static inline bool read_plain_span(const cell *item, char point, int64_t unit_ns, decimal *span_ns) {
    const char *at = item->start + (*item->start == '-' || *item->start == '+');
    return at < item->end && take_decimal(&at, (uint64_t)unit_ns, point, span_ns) && at == item->end;
}

static inline bool read_span(const line_layout *layout, const cell *item, int64_t unit_ns, decimal *span_ns) {
    if (item->is_whole) {
        *span_ns = (decimal){.scaled = (uint128)item->whole * (uint64_t)unit_ns};
        return true;
    }
    char point = point_in(layout, item), text[NUMBER_ROOM_BYTES];
    if (layout->group != '.' && read_plain_span(item, point, unit_ns, span_ns))
        return true;
    cell plain = *item;
    cell_without_groups(item, layout->group, text, &plain);
    return read_plain_span(&plain, point, unit_ns, span_ns);
}

static bool read_time(const line_layout *layout, const cell *item, row *values, clock_reading *time) {
    decimal time_ns;
    if (!read_span(layout, item, layout->time_unit_ns, &time_ns))
        return cell_as_clock(item, time);
    *time = (clock_reading){.time_ns = *item->start == '-' ? -(int128)time_ns.scaled : (int128)time_ns.scaled,
                            .period_ns = time_ns.has_fraction ? 0 : (int128)layout->time_unit_ns << 32};
    values->has_fraction |= time_ns.has_fraction;
    values->may_be_rounded |= time_ns.may_be_rounded;
    return true;
}

static bool read_latency(const line_layout *layout, const cell *item, trace_event *event) {
    decimal latency_ns;
    if (!read_span(layout, item, layout->latency_unit_ns, &latency_ns)) {
        clock_reading clock;
        if (!cell_as_clock(item, &clock))
            return cell_is_missing(item);
        latency_ns.scaled = (uint128)clock.time_ns;
    }
    event->latency_ns = *item->start == '-' ? -1 : (int64_t)MIN(latency_ns.scaled, MAX_TRACE_TIME_NS);
    return latency_ns.scaled < MAX_TRACE_TIME_NS;
}

/* A completion before its issue stands for none, unless the clock has just wrapped. */
__attribute__((noinline)) static bool read_completion(const line_layout *layout, const cell *item,
                                                      row *values, trace_event *event) {
    clock_reading end;
    if (cell_is_missing(item) || !read_time(layout, item, values, &end))
        return cell_is_missing(item);
    int128 latency_ns = end.time_ns - values->time.time_ns;
    int128 swapped_ns = latency_ns + end.swap_ns - values->time.swap_ns;
    if (swapped_ns >= 0 && (swapped_ns < latency_ns || latency_ns < 0))
        latency_ns = swapped_ns;
    if (latency_ns < 0 && end.time_ns && latency_ns + end.period_ns < end.period_ns / 64)
        latency_ns += end.period_ns;
    event->latency_ns = latency_ns < 0 || latency_ns >= MAX_TRACE_TIME_NS ? -1 : (int64_t)latency_ns;
    return true;
}

static bool read_op(const line_layout *layout, const cell *item, block_request *request) {
    return layout->op_word_count ? cell_as_op_among(item, layout->op_words, layout->op_word_count, request)
                                 : cell_as_op(item, request);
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
        return values->has_no_op || read_op(layout, item, request) ? NULL : TABLE_OP_PROBLEM;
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
    cell *offset = cell_of(layout, values, COLUMN_OFFSET), *size = cell_of(layout, values, COLUMN_SIZE);
    values->has_no_range = true;
    if (!offset || !size)
        return NULL;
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

__attribute__((noinline)) static const char *read_handle(const line_layout *layout, row *values,
                                                         block_request *request) {
    bool is_hint = cell_of(layout, values, COLUMN_WRITE_HINT);
    cell *item = &values->cells[is_hint ? COLUMN_WRITE_HINT : COLUMN_HANDLE];
    uint64_t hint = 0;
    if (request->op != OP_WRITE || cell_is_missing(item))
        return NULL;
    if (cell_as_write_hint(item, &hint))
        request->handle = handle_of_write_hint(hint);
    else if (read_count(layout, item, values, is_hint ? LAST_WRITE_HINT : LAST_TRACE_HANDLE))
        request->handle = is_hint ? handle_of_write_hint(item->whole) : (uint32_t)item->whole;
    else
        return is_hint ? "the write hint is not none, short, medium, long, extreme or a number up to 5"
                       : "the placement handle is not a whole number up to 65,535";
    return NULL;
}

static const char *read_details(const line_layout *layout, row *values, trace_event *event) {
    cell *item = cell_of(layout, values, COLUMN_LATENCY);
    if (item && !read_latency(layout, item, event))
        return "the latency is not a number below 73 years";
    if ((item = cell_of(layout, values, COLUMN_COMPLETION)) && !read_completion(layout, item, values, event))
        return "the time of completion is not a number or a date";
    if ((item = cell_of(layout, values, COLUMN_PID)) && !read_count(layout, item, values, UINT32_MAX)) {
        if (!cell_is_missing(item))
            return "the pid is not a number within the limit of 32 bits";
        item->whole = 0;
    }
    if ((item = cell_of(layout, values, COLUMN_FLAGS))) {
        if (!read_count(layout, item, values, TABLE_FLAGS) || item->whole & ~(uint64_t)TABLE_FLAGS)
            return "the flags are not 0, 1 (flush first), 2 (FUA), 8 (append), 16 (all zones), 32 "
                   "(background) or a sum of "
                   "those";
        event->request.flags |= (uint8_t)item->whole;
    }
    bool has_handles = layout->role_bits & (1U << COLUMN_HANDLE | 1U << COLUMN_WRITE_HINT);
    return UNLIKELY(has_handles) ? read_handle(layout, values, &event->request) : NULL;
}

/* A comma between thousands shifts the later cells. The sign is that the groups make a number of sectors. */
__attribute__((noinline)) static bool has_split_a_number(const line_layout *layout, const cell *item) {
    if (!item || layout->separator != ',' || !item->is_whole || !item->whole || cell_length(item) > 3)
        return false;
    uint64_t joined = item->whole, group = 0;
    for (const char *at = item->end; *at == ',' && is_digit(at[1]) && read_digits(at + 1, &group) == at + 4;
         at += 4) {
        joined = joined * 1000 + group;
        if (joined % SECTOR_BYTES == 0)
            return true;
    }
    return false;
}

/* Where spaces separate the columns, a name may have several words, and a blank cell leaves no trace. */
typedef struct {
    int name_words;
    bool lacks_device;
} row_spacing;

static const char *split_row(const line_layout *layout, const char *cursor, row_spacing spacing,
                             row *values) {
    const char separator = layout->separator;
    bool has_ended = false;
    for (const column_role *role = layout->roles, *end = role + layout->column_count; role < end; role++) {
        cell *item = &values->cells[*role];
        if (UNLIKELY(spacing.name_words != 1 && *role == COLUMN_PROCESS) ||
            UNLIKELY(spacing.lacks_device && *role == COLUMN_DEVICE)) {
            *item = (cell){.start = after_spaces(cursor), .end = after_spaces(cursor)};
            const char *word = NULL;
            size_t length = 0;
            for (int words = 0;
                 *role == COLUMN_PROCESS && words < spacing.name_words && take_word(&cursor, &word, &length);
                 words++)
                item->end = cursor;
            continue;
        }
        if (has_ended || !take_cell(&cursor, separator, item)) {
            if (role >= layout->roles + layout->least_columns)
                return NULL;
            return has_ended || *after_spaces(cursor) == '\n' ? "it has fewer" : "a quote is out of place";
        }
        has_ended = *cursor == '\n';
        cursor += !has_ended;
    }
    while (!has_ended && (is_space(*cursor) || *cursor == separator))
        cursor++;
    if (*cursor == '\n')
        return NULL;
    if (!strcmp(layout->name, "csv") && (has_split_a_number(layout, cell_of(layout, values, COLUMN_OFFSET)) ||
                                         has_split_a_number(layout, cell_of(layout, values, COLUMN_SIZE))))
        return "it has more, since a comma between thousands has split a number";
    return layout->allows_more_columns ? NULL : "it has more";
}

static const char *read_row(const line_layout *layout, const char *line, row_spacing spacing, row *values,
                            trace_event *event) {
    const char *problem = split_row(layout, line, spacing, values);
    if (problem)
        return problem;
    *event = (trace_event){.action = TRACE_ISSUE, .latency_ns = -1};
    values->time = (clock_reading){0};
    values->has_no_disk = spacing.lacks_device;
    values->has_no_op = values->has_fraction = values->may_be_rounded = false;
    const cell *item = cell_of(layout, values, COLUMN_ACTION);
    values->is_other_action = item && !cell_as_action(item, &event->action);
    if (values->is_other_action)
        return cell_length(item) ? NULL : "the action is blank";
    if ((item = cell_of(layout, values, COLUMN_TIME)) && !read_time(layout, item, values, &values->time))
        return TABLE_TIME_PROBLEM;
    problem = read_direction(layout, values, &event->request);
    problem = problem ? problem : read_range(layout, values);
    problem = problem ? problem : read_device_number(layout, values, &event->request);
    return problem ? problem : read_details(layout, values, event);
}

__attribute__((noinline)) static bool read_row_with_spaced_name(const line_layout *layout, const char *line,
                                                                row *values, trace_event *event) {
    if (layout->separator != ' ' || !cell_of(layout, values, COLUMN_PROCESS))
        return false;
    for (int words = 1; words <= MOST_SPACES_IN_A_NAME + 1; words++)
        if ((words > 1 && !read_row(layout, line, (row_spacing){words, false}, values, event)) ||
            (layout->has_passthrough && !read_row(layout, line, (row_spacing){words, true}, values, event)))
            return true;
    return !read_row(layout, line, (row_spacing){0, false}, values, event);
}

/* Flattened, so that the usual spacing is a constant in its own copy of the loop. */
__attribute__((flatten)) const char *table_read_row(const line_layout *layout, const char *line, row *values,
                                                    trace_event *event) {
    const char *problem = read_row(layout, line, (row_spacing){1, false}, values, event);
    return UNLIKELY(problem) && !read_row_with_spaced_name(layout, line, values, event) ? problem : NULL;
}

bool table_has_op(const line_layout *layout, const char *line) {
    cell item;
    for (uint32_t column = 0; layout->role_bits >> COLUMN_OP & 1; column++, line++) {
        if (!take_cell(&line, layout->separator, &item))
            return false;
        if (layout->roles[column] == COLUMN_OP)
            return read_op(layout, &item, &(block_request){0});
        if (*line == '\n')
            return false;
    }
    return true;
}
