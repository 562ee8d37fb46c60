/* blkparse's default output: `major,minor cpu sequence seconds pid action RWBS [sector + count] [process]`.
 */
#include "traces/csrc/formats/kernel_text.h"

/* blkparse prints a small negative time as 2^64 ns less that much, with the seconds cut to 32 bits. */
#define WRAP_NS INT64_C(1266874889709551616)
#define WRAP_REACH_NS (86400 * NS_PER_S)

static const char *const SUMMARY_STARTS[] = {"CPU",    "Total (",     "Reads ",     "Read ",
                                             "PC ",    "IO unplugs:", "Throughput", "Events (",
                                             "Skips:", "Input file "};

static line_result classify_other_line(trace_file *file, const char *line) {
    const char *text = after_spaces(line);
    if (begins_with(text, "Skips:")) {
        /* `Skips: 2 forward (1,024 - 3.1%)` */
        uint64_t lost = 0;
        for (const char *at = text + strcspn(text, "(\n"); *at != '\n' && *at != '-'; at++)
            lost = is_digit(*at) ? 10 * lost + (uint64_t)(*at - '0') : lost;
        file->findings.lost_events += lost;
    }
    for (size_t index = 0; index < COUNT_OF(SUMMARY_STARTS); index++)
        if (begins_with(text, SUMMARY_STARTS[index]))
            return LINE_IGNORED;
    return is_digit(*text) && file->events ? bad_line(file, "expected a device such as 8,0") : LINE_FOREIGN;
}

static line_result parse_range(trace_file *file, const char *cursor, uint64_t pid, trace_event *event) {
    uint64_t sector = 0, count = 0;
    const char *closing = closing_bracket(file, cursor);
    if (!closing && file->line_is_unterminated)
        return bad_line(file, "an event should end with a process or an error in square brackets");
    bool has_sector = take_integer(&cursor, &sector);
    if (has_sector && take_character(&cursor, '+') && !take_integer(&cursor, &count))
        return bad_line(file, "expected a count of sectors after the +");
    char next = *after_spaces(cursor);
    /* The process may be missing, but then only a flush can do without a count. */
    bool ends_early = next == '\n' && (count || (!has_sector && event->request.flags & REQUEST_PREFLUSH));
    if (next != '[' && next != '(' && !ends_early)
        return bad_line(file, "expected `sector + count`");
    take_process(file, cursor, closing, pid, event);
    return set_sectors(file, &event->request, sector, count);
}

static line_result parse_line(trace_file *file, const char *line, trace_event *event) {
    *event = (trace_event){0};
    const char *cursor = line, *word = NULL;
    uint64_t major = 0, minor = 0, cpu = 0, sequence = 0, pid = 0;
    decimal time_ns;
    size_t length = 0;
    if (!take_digits(&cursor, &major) || *cursor++ != ',')
        return classify_other_line(file, line);
    if (!take_integer(&cursor, &minor) || !take_integer(&cursor, &cpu) || !take_integer(&cursor, &sequence) ||
        !take_decimal(&cursor, NS_PER_S, '.', &time_ns) || !time_ns.has_fraction ||
        !take_integer(&cursor, &pid) || !take_word(&cursor, &word, &length) || upper_case(word[0]) < 'A' ||
        upper_case(word[0]) > 'Z')
        return bad_line(file, "expected `major,minor cpu sequence seconds pid action`");
    if (length > 1 || !action_of_letter(upper_case(word[0]), &event->action)) {
        /* Remaps, messages and unplugs have no closing bracket, so a cut in one of them cannot be seen. */
        bool cut = file->line_is_unterminated && !strchr("AmU", word[0]) && !closing_bracket(file, cursor);
        return cut ? bad_line(file, "the event is incomplete") : LINE_IGNORED;
    }
    if (time_ns.scaled > MAX_TRACE_TIME_NS || major >= 1 << 12 || minor >= 1 << 20)
        return bad_line(file, "the time or the device number is out of range");
    block_request *request = &event->request;
    request->device = (uint32_t)(major << 20 | minor);
    request->queue = (uint16_t)cpu;
    request->time_ns = (int64_t)time_ns.scaled;
    if (request->time_ns < WRAP_NS && request->time_ns > WRAP_NS - WRAP_REACH_NS)
        request->time_ns -= WRAP_NS;
    if (!take_word(&cursor, &word, &length) || !decode_rwbs(word, length, request))
        return bad_line(file, "expected RWBS letters such as R, WS or FN after the action");
    return parse_range(file, cursor, pid, event);
}

const trace_format BLKPARSE_FORMAT = {.name = "blkparse", .has_lifecycle = true, .parse_line = parse_line};
