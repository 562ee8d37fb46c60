/* A request on each line, in the columns that a `line_layout` names. */
#include "traces/csrc/formats/cells.h"
#include "traces/csrc/formats/kernel_text.h"

#include <ctype.h>
#include <stdio.h>

enum { MOST_SPACES_IN_A_NAME = 7, NAME_ROOM_BYTES = 1024 };
#define DAY_NS (86400 * NS_PER_S)

static const char TIME_PROBLEM[] =
    "the time is not a number such as 1200 or 1.25, or a date such as 2024-01-31T12:00:00";

/* One line: its cells by role, and then their values. Names are looked up only once all of it is understood.
 */
typedef struct {
    cell cells[COLUMN_ROLES];
    int128 time_ns, period_ns; /* the period after which this kind of clock may wrap, or 0 */
    bool has_no_range, has_no_op, is_other_action, has_fraction, may_be_rounded;
} row;

/* NULL if the table has no such column. */
static cell *cell_of(const line_layout *layout, row *values, column_role role) {
    return layout->role_bits >> role & 1 ? &values->cells[role] : NULL;
}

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
    if (!read_span(layout, item, layout->latency_unit_ns, &latency_ns))
        return cell_is_missing(item);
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
    bool truth = false, means_read = cell_of(layout, values, COLUMN_IS_READ);
    item = cell_of(layout, values, means_read ? COLUMN_IS_READ : COLUMN_IS_WRITE);
    if (!item || !cell_as_truth(item, &truth))
        return "the direction is not 0 or 1";
    request->op = truth == means_read ? OP_READ : OP_WRITE;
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
    values->is_other_action =
        item && (cell_length(item) != 1 || !action_of_letter(*item->start, &event->action));
    if (values->is_other_action)
        return NULL;
    if ((item = cell_of(layout, values, COLUMN_TIME)) && !read_time(layout, item, values))
        return TIME_PROBLEM;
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
    if (!name)
        return name_table_number(names, (uint32_t)pid, "", 0);
    cell plain = *name;
    /* A name that looks like a formula is written after an apostrophe, to keep it text in a spreadsheet. */
    plain.start +=
        *name->start == '\'' && cell_length(name) > 1 && name->start[1] && strchr("=+-@", name->start[1]);
    if (!first && !name->is_quoted)
        return name_table_number(names, (uint32_t)pid, plain.start, cell_length(&plain));
    char text[NAME_ROOM_BYTES];
    size_t length = first ? cell_append_text(first, text, 0, sizeof text / 2) : 0;
    if (first)
        text[length++] = '_';
    return name_table_number(names, (uint32_t)pid, text, cell_append_text(&plain, text, length, sizeof text));
}

/* A cut matters if it can change the last cell's value and leave it valid. */
static void note_last_cell(trace_file *file, const row *values) {
    column_role role = file->layout->roles[file->layout->column_count - 1];
    const cell *last = &values->cells[role];
    bool is_bit =
        role >= COLUMN_IS_READ && role <= COLUMN_DISKSIM_FLAGS && last->is_whole && last->whole <= 1;
    if (role != COLUMN_UNUSED && role != COLUMN_OP && !is_bit)
        note_open_number(file, last->end);
}

static const char *complete_event(trace_file *file, row *values, trace_event *event) {
    const line_layout *layout = file->layout;
    block_request *request = &event->request;
    if (UNLIKELY(values->has_fraction && layout->time_must_be_whole))
        return "earlier times were whole and so taken as nanoseconds, but this one has a fraction "
               "(--time-unit "
               "states the unit)";
    int128 time_ns =
        continue_clock(file, values) - (layout->time_is_completion ? MAX(event->latency_ns, 0) : 0);
    if (time_ns > MAX_TRACE_TIME_NS || time_ns < -MAX_TRACE_TIME_NS)
        return "the time is over the limit of 73 years from the first (--time-unit states the unit)";
    request->time_ns = (int64_t)time_ns;
    const cell *device = cell_of(layout, values, COLUMN_DEVICE), *pid = cell_of(layout, values, COLUMN_PID);
    const cell *process = cell_of(layout, values, COLUMN_PROCESS);
    if (device) {
        request->device = number_of_name(file->device_names, 0, cell_of(layout, values, COLUMN_HOST), device);
        request->queue = (uint16_t)(request->device ? request->device - 1 : 0);
        if (file->device_names->overflowed)
            return "the trace names over 65,536 devices; check its columns";
    }
    if (pid || process)
        event->process = number_of_name(file->processes, pid ? pid->whole : 0, NULL, process);
    if (UNLIKELY(file->line_is_unterminated))
        note_last_cell(file, values);
    file->findings.rounded_numbers += values->may_be_rounded && !layout->has_rows;
    if (UNLIKELY(values->has_no_range))
        return set_range(request, 0, 0) || request->op != OP_FLUSH
                   ? "only a flush can do without an offset and a size"
                   : NULL;
    return set_range(request, (uint128)values->cells[COLUMN_OFFSET].whole * layout->offset_unit_bytes,
                     (uint128)values->cells[COLUMN_SIZE].whole * layout->size_unit_bytes);
}

static bool is_spreadsheet_error(const char *text) {
    static const char *const ERRORS[] = {"#N/A",  "#VALUE!", "#REF!",  "#DIV/0!",
                                         "#NUM!", "#NAME?",  "#NULL!", "####"};
    for (size_t index = 0; index < COUNT_OF(ERRORS); index++)
        if (begins_with(text, ERRORS[index]))
            return true;
    return false;
}

/* A damaged request is an error, whereas a title or a trailer is only skipped. */
static bool resembles_a_request(const trace_file *file, const char *line) {
    /* tar pads its headers and its end with zeros. */
    if (memmem(line, (size_t)(file->line_end - line), "\0\0", 2) && (!file->events || !*line))
        return false;
    if (file->layout->has_rows ||
        (file->events && (is_digit(*after_spaces(line)) || file->line_is_unterminated)))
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
    bool is_comment = *text == '#' && !is_spreadsheet_error(text);
    if (!layout->has_rows &&
        (is_rule || is_comment || (*layout->header && begins_with(after_spaces(line), layout->header))))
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

/*
 * Five whole numbers with single spaces, as MQSim writes them. It is what simulators are compared on, and
 * takes half the time this way. False for any other line, and for one that needs a second look.
 */
static bool parse_mqsim_line(trace_file *file, const char *at, trace_event *event) {
    const line_layout *layout = file->layout;
    uint64_t numbers[4];
    for (size_t column = 0; column < COUNT_OF(numbers); column++) {
        if (!is_digit(*at) || *(at = read_digits(at, &numbers[column])) != ' ')
            return false;
        at++;
    }
    int128 time_ns = (int128)numbers[0] * layout->time_unit_ns;
    int128 since_first_ns = time_ns + file->clock.wrapped_ns - file->clock.first_ns;
    if ((*at != '0' && *at != '1') || at + 1 != file->line_end || numbers[1] > UINT32_MAX ||
        !file->clock.started || time_ns < file->clock.last_ns || file->findings.clock_wraps ||
        since_first_ns > MAX_TRACE_TIME_NS)
        return false;
    file->clock.last_ns = time_ns;
    *event = (trace_event){.request = {.time_ns = (int64_t)since_first_ns,
                                       .device = (uint32_t)numbers[1],
                                       .queue = (uint16_t)numbers[1],
                                       .op = *at == '1' ? OP_READ : OP_WRITE},
                           .latency_ns = -1};
    return since_first_ns >= 0 && !set_range(&event->request, (uint128)numbers[2] * layout->offset_unit_bytes,
                                             (uint128)numbers[3] * layout->size_unit_bytes);
}

__attribute__((noinline)) static line_result parse_any_line(trace_file *file, const char *line,
                                                            trace_event *event) {
    const line_layout *layout = file->layout;
    if (UNLIKELY(file->line_number <= layout->header_line))
        return file->line_number == layout->header_line ? LINE_IGNORED : classify_other_line(file, line, "");
    if (UNLIKELY(*line == '#' && !layout->has_rows && !is_spreadsheet_error(line)))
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

static line_result parse_line(trace_file *file, const char *line, trace_event *event) {
    bool may_be_mqsim =
        file->layout->role_bits & 1U << COLUMN_DISKSIM_FLAGS && file->layout->separator == ' ';
    return may_be_mqsim && parse_mqsim_line(file, line, event) ? LINE_EVENT
                                                               : parse_any_line(file, line, event);
}

const trace_format TABLE_FORMAT = {.name = "table", .is_strict = true, .parse_line = parse_line};
