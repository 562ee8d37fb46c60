/* What blkparse, ftrace and perf print alike: RWBS letters, `sector + count` and `[process]`. */
#pragma once

#include "traces/csrc/formats/fields.h"

/* False for an action that does not matter here. */
static inline bool action_of_letter(char letter, trace_action *action) {
    *action = letter == 'D'   ? TRACE_ISSUE
              : letter == 'Q' ? TRACE_QUEUE
              : letter == 'C' ? TRACE_COMPLETE
                              : TRACE_REQUEUE;
    return *action != TRACE_REQUEUE || letter == 'R';
}

/* What follows the Z: A for an append, R for a reset, RA for one of all zones, and F, O or C. */
static inline void decode_zone_letters(const char *letters, size_t length, block_request *request) {
    char first = upper_case(letters[0]);
    request->op = first == 'A'   ? OP_WRITE
                  : first == 'R' ? OP_ZONE_RESET
                  : first == 'F' ? OP_ZONE_FINISH
                  : first == 'O' ? OP_ZONE_OPEN
                  : first == 'C' ? OP_ZONE_CLOSE
                                 : OP_KINDS;
    request->flags |= first == 'A' ? REQUEST_APPEND : 0;
    request->flags |= first == 'R' && length > 1 && upper_case(letters[1]) == 'A' ? REQUEST_ALL_ZONES : 0;
}

/* In RWBS, an F before the operation is a flush and an F after it is FUA. */
static inline bool decode_rwbs(const char *rwbs, size_t length, block_request *request) {
    size_t at = upper_case(rwbs[0]) == 'F';
    char op = (char)(at < length ? upper_case(rwbs[at]) : 0);
    request->flags = at ? REQUEST_PREFLUSH : 0;
    request->op = op == 'R' ? OP_READ : op == 'W' ? OP_WRITE : op == 'D' ? OP_DISCARD : OP_KINDS;
    for (size_t next = at + 1; next < length; next++) {
        request->flags |= upper_case(rwbs[next]) == 'F' ? REQUEST_FUA : 0;
        request->flags |= upper_case(rwbs[next]) == 'A' && op != 'R' && op != 'Z' ? REQUEST_BACKGROUND : 0;
    }
    if (op == 'W' && at + 1 < length && upper_case(rwbs[at + 1]) == 'Z')
        make_zeroing(request);
    if (op == 'Z' && at + 1 < length)
        decode_zone_letters(rwbs + at + 1, length - at - 1, request);
    return at || request->op != OP_KINDS || op == 'N' || op == 'Z';
}

/* The place after `text` in the rest of the line, or NULL. */
static inline const char *find_text(const trace_file *file, const char *cursor, const char *text) {
    const char *found = memmem(cursor, (size_t)(file->line_end - cursor), text, strlen(text));
    return found ? found + strlen(text) : NULL;
}

/* The line's last character but for spaces, if that is a bracket; else NULL. */
static inline const char *closing_bracket(const trace_file *file, const char *cursor) {
    const char *end = file->line_end;
    while (end > cursor && is_space(end[-1]))
        end--;
    return end > cursor && end[-1] == ']' ? end - 1 : NULL;
}

/* The brackets of a completion or a requeue hold an error, and those of the others a process. `closing` may
 * be NULL. */
static inline void take_process(trace_file *file, const char *cursor, const char *closing, uint64_t pid,
                                trace_event *event) {
    if (event->action > TRACE_QUEUE)
        return;
    closing = closing ? closing : cursor;
    while (cursor < closing && *cursor++ != '[') {
    }
    size_t length = (size_t)(closing - cursor);
    length = is_word(cursor, length, "(NULL)") ? 0 : length;
    event->process = name_table_number(file->processes, (uint32_t)pid, cursor, length);
}

/* With no sectors, it is a flush or an event without data. */
static inline line_result set_sectors(trace_file *file, block_request *request, uint64_t sector,
                                      uint64_t count) {
    file->problem = set_range(request, (uint128)sector * SECTOR_BYTES, (uint128)count * SECTOR_BYTES);
    return file->problem ? LINE_BAD : LINE_EVENT;
}

/* What follows the action in the output of blkparse and of the `blk` tracer. */
static inline line_result parse_blk_request(trace_file *file, const char *cursor, uint64_t pid,
                                            trace_event *event) {
    const char *rwbs = NULL;
    size_t length = 0;
    if (!take_word(&cursor, &rwbs, &length) || !decode_rwbs(rwbs, length, &event->request))
        return bad_line(file, "expected RWBS letters such as R, WS or FN after the action");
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
    /* Without its sector, a zone command does not say which zone it is for. */
    if (!has_sector && is_zone_command(event->request.op) && !(event->request.flags & REQUEST_ALL_ZONES))
        event->request.op = OP_KINDS;
    take_process(file, cursor, closing, pid, event);
    return set_sectors(file, &event->request, sector, count);
}
