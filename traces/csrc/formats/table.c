/* A request on each line, in the columns that a `line_layout` names. */
#include "traces/csrc/formats/table_row.h"

enum { NAME_ROOM_BYTES = 1024 };

static int128 length_of(int128 step_ns) {
    return step_ns < 0 ? -step_ns : step_ns;
}

/* Counts from the first reading, and goes on past the end of a 32-bit counter or of a day. */
static int128 continue_clock(trace_file *file, const clock_reading *time) {
    trace_clock *clock = &file->clock;
    if (UNLIKELY(!clock->started))
        *clock = (trace_clock){time->time_ns, time->time_ns, 0, time->swap_ns, true};
    int128 step_ns = time->time_ns - clock->last_ns, period_ns = time->period_ns;
    int128 length_ns = length_of(step_ns);
    if (UNLIKELY(length_ns > period_ns - period_ns / 64) && length_ns < period_ns &&
        MAX(time->time_ns, clock->last_ns) < period_ns && (step_ns < 0 || file->findings.clock_wraps)) {
        /* A step forwards is a straggler from before the wrap. */
        clock->wrapped_ns += step_ns < 0 ? period_ns : -period_ns;
        file->findings.clock_wraps += step_ns < 0 ? 1 : UINT64_MAX;
    }
    /* From 1/2 to 2/2 is a day and not a month: the order of day and month that gives the shorter step is
     * right. */
    if (UNLIKELY(time->swap_ns != clock->last_swap_ns)) {
        int128 swap_ns = time->swap_ns - clock->last_swap_ns;
        clock->wrapped_ns += length_of(step_ns + swap_ns) < length_ns ? swap_ns : 0;
        clock->last_swap_ns = time->swap_ns;
    }
    clock->last_ns = time->time_ns;
    return time->time_ns + clock->wrapped_ns - clock->first_ns;
}

/* The names are short, so a loop is quicker than a call. */
static inline bool is_cell_at(const cell *item, const char *text) {
    const char *at = item->start;
    while (at < item->end && *at == *text++)
        at++;
    return at == item->end;
}

/* Most lines name the host and the disk of the line before. */
static inline bool is_recent_pair(const name_table *names, uint64_t pid, const cell *first,
                                  const cell *second) {
    const trace_name *recent = &names->names[names->recent];
    size_t length = cell_length(first);
    return recent->pid == pid && recent->length == length + 1 + cell_length(second) &&
           recent->length <= TRACE_NAME_BYTES && recent->text[length] == '_' &&
           is_cell_at(second, recent->text + length + 1) && is_cell_at(first, recent->text);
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
    if (first && !first->is_quoted && !name->is_quoted && is_recent_pair(names, pid, first, &plain))
        return names->recent;
    char text[NAME_ROOM_BYTES];
    size_t length = first ? cell_append_text(first, text, 0, sizeof text / 2) : 0;
    if (first)
        text[length++] = '_';
    return name_table_number(names, (uint32_t)pid, text, cell_append_text(&plain, text, length, sizeof text));
}

/* A cut matters if it can change the last cell's value and leave it valid. */
static void note_last_cell(trace_file *file, const line_layout *layout, const row *values) {
    column_role role = layout->roles[layout->least_columns - 1];
    const cell *last = &values->cells[role];
    bool is_bit =
        role >= COLUMN_IS_READ && role <= COLUMN_DISKSIM_FLAGS && last->is_whole && last->whole <= 1;
    if (role != COLUMN_UNUSED && role != COLUMN_OP && !is_bit)
        note_open_number(file, last->end);
}

static bool is_passthrough(const row *values, const block_request *request) {
    return request->op != OP_FLUSH && !(request->flags & REQUEST_PREFLUSH) &&
           (values->has_no_disk || values->has_no_range || values->cells[COLUMN_SIZE].whole % SECTOR_BYTES ||
            values->cells[COLUMN_OFFSET].whole > INT64_MAX);
}

static const char *complete_event(trace_file *file, const line_layout *layout, row *values,
                                  trace_event *event) {
    block_request *request = &event->request;
    if (UNLIKELY(values->has_fraction && layout->time_must_be_whole))
        return "earlier times were whole and so taken as nanoseconds, but this one has a fraction "
               "(--time-unit "
               "states the unit)";
    int128 time_ns = continue_clock(file, &values->time);
    if (layout->time_is_completion && event->latency_ns > 0)
        /* A coarse clock keeps its ticks, over which a replay spreads the requests. */
        time_ns -= event->latency_ns - (layout->tick_ns ? event->latency_ns % layout->tick_ns : 0);
    if (time_ns > MAX_TRACE_TIME_NS || time_ns < -MAX_TRACE_TIME_NS)
        return "the time is over the limit of 73 years from the first (--time-unit states the unit)";
    request->time_ns = (int64_t)time_ns;
    if (layout->has_passthrough && UNLIKELY(is_passthrough(values, request)))
        return set_range(request, 0, 0);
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
        note_last_cell(file, layout, values);
    file->findings.rounded_numbers += values->may_be_rounded && !layout->has_rows;
    if (UNLIKELY(values->has_no_range))
        return request->op < OP_FLUSH && !(request->flags & REQUEST_PREFLUSH)
                   ? "only a flush can do without an offset and a size"
                   : set_range(request, 0, 0);
    return set_range(request, (uint128)values->cells[COLUMN_OFFSET].whole * layout->offset_unit_bytes,
                     ((uint128)values->cells[COLUMN_SIZE].whole + layout->sizes_are_from_zero) *
                         layout->size_unit_bytes);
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
        return file->line_number == layout->header_line ? LINE_IGNORED
                                                        : table_classify_other_line(file, line, "");
    /* Without the space, it is a comment only if it is no request: a name may begin so. */
    if (UNLIKELY(*line == '#' && is_space(line[1]) && !layout->has_rows))
        return LINE_IGNORED;
    row values;
    const char *problem = table_read_row(layout, line, &values, event);
    if (UNLIKELY(problem) && layout->flushes && !table_read_row(layout->flushes, line, &values, event))
        layout = layout->flushes;
    else if (UNLIKELY(problem))
        return table_classify_other_line(file, line, problem);
    file->findings.without_op += values.has_no_op;
    if (values.is_other_action || values.has_no_op)
        return LINE_IGNORED;
    file->problem = complete_event(file, layout, &values, event);
    return file->problem ? LINE_BAD : LINE_EVENT;
}

__attribute__((flatten)) static line_result parse_line(trace_file *file, const char *line,
                                                       trace_event *event) {
    bool may_be_mqsim =
        file->layout->role_bits & 1U << COLUMN_DISKSIM_FLAGS && file->layout->separator == ' ';
    return may_be_mqsim && parse_mqsim_line(file, line, event) ? LINE_EVENT
                                                               : parse_any_line(file, line, event);
}

const trace_format TABLE_FORMAT = {.name = "table", .is_strict = true, .parse_line = parse_line};
