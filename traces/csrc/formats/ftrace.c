/*
 * The kernel's block events as ftrace, trace-cmd and `perf script` print them:
 *
 *     task-pid [cpu] flags seconds: block_rq_issue: major,minor RWBS bytes (command) sector + count [process]
 *     task pid [cpu] seconds: block:block_rq_complete: major,minor RWBS (command) sector + count [error]
 *
 * A task's name may hold anything, so a line is read outwards from its time.
 */
#include "traces/csrc/formats/kernel_text.h"

#include <strings.h>

typedef struct {
    const char *time, *name; /* the event's name, without its subsystem */
    const char *name_end;    /* the colon after it */
    bool has_subsystem;
} event_heading;

static bool is_name_character(char character) {
    return (upper_case(character) >= 'A' && upper_case(character) <= 'Z') || is_digit(character) ||
           character == '_';
}

static bool heading_at(const char *line, const char *colon, event_heading *heading) {
    const char *start = colon;
    while (start > line && (is_digit(start[-1]) || start[-1] == '.'))
        start--;
    if (start == colon || start == line || !is_space(start[-1]) || !is_space(colon[1]))
        return false;
    /* perf may print a sample's period here. */
    const char *name = colon + 1;
    uint64_t period = 0;
    take_integer(&name, &period);
    name = after_spaces(name);
    const char *end = find_field_end(name, ':');
    bool has_subsystem = *end == ':' && is_name_character(end[1]);
    if (has_subsystem) {
        name = end + 1;
        end = find_field_end(name, ':');
    }
    *heading = (event_heading){start, name, end, has_subsystem};
    return is_name_character(*name) && *end == ':';
}

static bool find_heading(const char *line, const char *line_end, event_heading *heading) {
    for (const char *at = line; (at = memchr(at, ':', (size_t)(line_end - at))); at++)
        if (heading_at(line, at, heading))
            return true;
    return false;
}

static const char *back_over_spaces(const char *line, const char *at) {
    while (at > line && is_space(at[-1]))
        at--;
    return at;
}

/* The digits that end at `*at`, which moves to their start. */
static uint64_t number_before(const char *line, const char **at) {
    const char *end = *at;
    while (*at > line && is_digit((*at)[-1]))
        (*at)--;
    const char *digits = *at;
    uint64_t value = 0;
    return digits < end && take_digits(&digits, &value) ? value : 0;
}

/* Before the time stand `pid (tgid) [cpu] flags`, of which perf and some kernels leave out parts. */
static uint64_t read_task(const char *line, const char *time, block_request *request) {
    const char *at = back_over_spaces(line, time), *bracket = at;
    while (bracket > line && at - bracket < 10 && bracket[-1] != ']')
        bracket--;
    if (bracket > line && *--bracket == ']') {
        request->queue = (uint16_t)number_before(line, &bracket);
        at = back_over_spaces(line, bracket - (bracket > line));
    }
    if (at > line && at[-1] == ')') {
        while (at > line && *--at != '(') {
        }
        at = back_over_spaces(line, at);
    }
    return number_before(line, &at);
}

/* In any letter case. `wanted` is as the kernel spells it. */
static inline bool is_event(const event_heading *heading, const char *wanted) {
    size_t length = strlen(wanted);
    return (size_t)(heading->name_end - heading->name) == length &&
           (!memcmp(heading->name, wanted, length) || !strncasecmp(heading->name, wanted, length));
}

static bool action_of(trace_file *file, const event_heading *heading, trace_action *action) {
    *action = is_event(heading, "block_rq_issue")      ? TRACE_ISSUE
              : is_event(heading, "block_rq_complete") ? TRACE_COMPLETE
              : is_event(heading, "block_rq_requeue")  ? TRACE_REQUEUE
                                                       : TRACE_QUEUE;
    if (*action != TRACE_QUEUE)
        return true;
    char kind = (char)(is_event(heading, "block_bio_queue")   ? 'Q'
                       : is_event(heading, "block_rq_insert") ? 'I'
                                                              : 0);
    /* Either can stand for Q, but both would count a request twice. */
    if (!file->queue_event)
        file->queue_event = kind;
    return kind && file->queue_event == kind;
}

static line_result parse_request(trace_file *file, const char *cursor, uint64_t pid, trace_event *event) {
    block_request *request = &event->request;
    uint64_t major = 0, minor = 0, sector = 0, count = 0;
    const char *word = NULL, *closing = closing_bracket(file, cursor);
    size_t length = 0;
    if (!take_digits(&cursor, &major) || *cursor++ != ',' || !take_integer(&cursor, &minor) ||
        major >= 1 << 12 || minor >= 1 << 20)
        return bad_line(file, "expected a device such as 8,0 after the event's name");
    request->device = (uint32_t)(major << 20 | minor);
    if (!take_word(&cursor, &word, &length) || !decode_rwbs(word, length, request))
        return bad_line(file, "expected RWBS letters such as R, WS or FF after the device");
    /* The bytes are not used, because old kernels print 0. */
    bool has_sector = take_integer(&cursor, &sector);
    if (take_character(&cursor, '(')) {
        while (*cursor != '\n' && *cursor++ != ')') {
        }
        has_sector = take_integer(&cursor, &sector);
    }
    if (!has_sector || !take_character(&cursor, '+') || !take_integer(&cursor, &count) ||
        (!closing && file->line_is_unterminated))
        return bad_line(file, "expected `sector + count`, and then a process or an error in square brackets");
    take_process(file, cursor, closing, pid, event);
    return set_sectors(file, request, sector, count);
}

static const char *find_text(const trace_file *file, const char *line, const char *text) {
    const char *found = memmem(line, (size_t)(file->line_end - line), text, strlen(text));
    return found ? found + strlen(text) : NULL;
}

static line_result classify_other_line(trace_file *file, const char *line) {
    uint64_t lost = 0, written = 0;
    const char *at = find_text(file, line, "[LOST ");
    at = at ? at : find_text(file, line, "PERF_RECORD_LOST lost ");
    if (at && take_digits(&at, &lost)) {
        file->findings.lost_events += lost;
        return LINE_IGNORED;
    }
    uint64_t kept = 0;
    at = find_text(file, line, "entries-in-buffer/entries-written:");
    if (at && take_digits(&at, &kept) && *at++ == '/' && take_digits(&at, &written) && written > kept)
        file->findings.lost_events += written - kept;
    bool is_cut = file->line_is_unterminated && file->events && find_text(file, line, "[");
    return is_cut ? bad_line(file, "the event is incomplete") : LINE_FOREIGN;
}

static line_result parse_line(trace_file *file, const char *line, trace_event *event) {
    *event = (trace_event){0};
    event_heading heading;
    if (*line == '#' || !find_heading(line, file->line_end, &heading))
        return classify_other_line(file, line);
    if (!action_of(file, &heading, &event->action))
        return LINE_IGNORED;
    const char *cursor = heading.time;
    decimal time_ns;
    if (!take_decimal(&cursor, NS_PER_S, '.', &time_ns) || *cursor != ':' || !time_ns.has_fraction ||
        time_ns.scaled > MAX_TRACE_TIME_NS)
        return bad_line(file, "the time is not in seconds, as with the trace clocks `local` and `mono`");
    event->request.time_ns = (int64_t)time_ns.scaled;
    return parse_request(file, heading.name_end + 1, read_task(line, heading.time, &event->request), event);
}

/* Any event will do, since a capture of many kinds may have no block event near its start. */
static bool first_heading(const input_file *input, event_heading *heading) {
    for (const char *line = input->next, *end = NULL; line < input->end; line = end + 1) {
        end = memchr(line, '\n', (size_t)(input->end - line) + 1);
        if (*line != '#' && find_heading(line, end, heading) &&
            memchr(heading->time, '.', (size_t)(heading->name - heading->time)) &&
            (memchr(line, ']', (size_t)(heading->time - line)) || begins_with(heading->name, "block_")))
            return true;
    }
    return false;
}

static bool recognises_ftrace(const input_file *input) {
    event_heading heading;
    return begins_with(input->next, "# tracer:") || first_heading(input, &heading);
}

static bool recognises_perf(const input_file *input) {
    event_heading heading;
    return first_heading(input, &heading) && heading.has_subsystem;
}

const trace_format FTRACE_FORMAT = {
    .name = "ftrace", .has_lifecycle = true, .recognises = recognises_ftrace, .parse_line = parse_line};
const trace_format PERF_SCRIPT_FORMAT = {
    .name = "perf-script", .has_lifecycle = true, .recognises = recognises_perf, .parse_line = parse_line};
