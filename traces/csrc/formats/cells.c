#include "traces/csrc/formats/cells.h"

#include "traces/csrc/formats/kernel_text.h"

#include <time.h>

static const struct {
    const char *word;
    uint8_t op;
} OP_WORDS[] = {{"READ", OP_READ},    {"WRITE", OP_WRITE},   {"DISCARD", OP_DISCARD}, {"FLUSH", OP_FLUSH},
                {"TRIM", OP_DISCARD}, {"UNMAP", OP_DISCARD}, {"T", OP_DISCARD},       {"RD", OP_READ},
                {"WR", OP_WRITE},     {"SYNC", OP_FLUSH},    {"FSYNC", OP_FLUSH},     {"DATASYNC", OP_FLUSH},
                {"F", OP_FLUSH}};

const char *take_quoted_cell(const char *quote, cell *item) {
    const char *at = quote + 1;
    for (; *at != '"' || at[1] == '"'; at += 1 + (*at == '"'))
        if (*at == '\n')
            return NULL;
    *item = (cell){.start = quote + 1, .end = at, .is_quoted = true};
    const char *digits = item->start;
    item->is_whole = take_digits(&digits, &item->whole) && digits == at;
    return at + 1;
}

bool cell_is_missing(const cell *item) {
    static const char *const MARKS[] = {"", "-", "?", "-1", "-1.0", "NA", "N/A", "NAN", "NULL", "NONE"};
    for (size_t index = 0; index < COUNT_OF(MARKS); index++)
        if (is_word(item->start, cell_length(item), MARKS[index]))
            return true;
    return false;
}

static bool hexadecimal_count(const cell *item, uint64_t *count) {
    *count = 0;
    for (const char *at = item->start + 2; at < item->end; at++) {
        char letter = upper_case(*at);
        if (!is_digit(letter) && (letter < 'A' || letter > 'F'))
            return false;
        uint64_t digit = (uint64_t)(is_digit(letter) ? letter - '0' : letter - 'A' + 10);
        *count = *count >> 60 ? UINT64_MAX : *count << 4 | digit;
    }
    return true;
}

bool cell_as_count(const cell *item, char point, uint64_t *count, bool *may_be_rounded) {
    const char *at = item->start;
    if (cell_length(item) > 2 && is_word(at, 2, "0X"))
        return hexadecimal_count(item, count);
    decimal billionths;
    if (!is_digit(*at) || !take_decimal(&at, NS_PER_S, point, &billionths) || at != item->end ||
        billionths.scaled % NS_PER_S)
        return false;
    /* Three zeros after a point more likely close a group of thousands, as in 4.000. */
    if (cell_length(item) > 4 && cell_length(item) < 8 && !is_digit(at[-4]) && is_word(at - 3, 3, "000"))
        return false;
    *count = (uint64_t)MIN(billionths.scaled / NS_PER_S, UINT64_MAX);
    *may_be_rounded |= billionths.may_be_rounded;
    return true;
}

/* A number up to `most`, and then the character `after` unless that is 0. */
static bool take_part(const char **cursor, uint64_t most, char after, int *part) {
    uint64_t value = 0;
    if (!is_digit(**cursor) || !take_digits(cursor, &value) || value > most || (after && **cursor != after))
        return false;
    *cursor += after != 0;
    *part = (int)value;
    return true;
}

static bool take_zone(const char **cursor, int *east_minutes) {
    char sign = **cursor;
    *cursor += sign == 'Z' || sign == '+' || sign == '-';
    if (sign != '+' && sign != '-')
        return true;
    const char *start = *cursor;
    int number = 0, minutes = 0;
    if (!take_part(cursor, 2359, 0, &number))
        return false;
    bool has_minutes = *cursor - start > 2;
    if (**cursor == ':' && !(++*cursor, take_part(cursor, 59, 0, &minutes)))
        return false;
    *east_minutes =
        (sign == '-' ? -1 : 1) * (has_minutes ? number / 100 * 60 + number % 100 : number * 60 + minutes);
    return true;
}

bool cell_as_clock(const cell *item, int128 *time_ns, bool *has_date) {
    const char *at = item->start;
    int year = 1970, month = 1, day = 1, hour = 0, minute = 0, east_minutes = 0;
    *has_date = cell_length(item) > 10 && at[4] == '-';
    if (*has_date && !(take_part(&at, 9999, '-', &year) && take_part(&at, 12, '-', &month) &&
                       take_part(&at, 31, 0, &day) && (*at == 'T' || *at == ' ') && at++))
        return false;
    int days = 0;
    const char *after_days = at;
    if (!*has_date && take_part(&after_days, 30000, ' ', &days) && begins_with(after_days, "day")) {
        at = after_days + strlen("day");
        at = after_spaces(at + (*at == 's'));
        day += days;
        *has_date = true;
    }
    decimal seconds_ns;
    if (!take_part(&at, 23, ':', &hour) || !take_part(&at, 59, ':', &minute) || !is_digit(*at) ||
        !take_decimal(&at, NS_PER_S, '.', &seconds_ns) || seconds_ns.scaled > (uint128)61 * NS_PER_S ||
        !take_zone(&at, &east_minutes) || at != item->end)
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    int128 minutes = hour * 60 + minute - east_minutes;
    *time_ns = (timegm(&date) + minutes * 60) * NS_PER_S + (int128)seconds_ns.scaled;
    return true;
}

bool cell_as_op(const cell *item, block_request *request) {
    size_t length = cell_length(item);
    char first = upper_case(*item->start);
    if (length == 1 && (first == 'R' || first == 'W')) {
        request->op = first == 'R' ? OP_READ : OP_WRITE;
        return true;
    }
    for (size_t index = 0; index < COUNT_OF(OP_WORDS); index++)
        if (first == OP_WORDS[index].word[0] && is_word(item->start, length, OP_WORDS[index].word)) {
            request->op = OP_WORDS[index].op;
            return true;
        }
    /* Only capitals are taken for RWBS, since many words are spelt with its letters. */
    for (size_t at = first == 'F' ? 2 : 1; at < length; at++)
        if (!item->start[at] || !strchr("EFASMUB", item->start[at]))
            return false;
    block_request decoded = {0};
    if (!length || (first == 'F' && !strchr("RWDNF", item->start[1])) ||
        !decode_rwbs(item->start, length, &decoded))
        return false;
    request->op = decoded.op;
    request->flags |= decoded.flags;
    return true;
}

bool cell_as_action(const cell *item, trace_action *action) {
    static const struct {
        const char *word;
        trace_action action;
    } WORDS[] = {{"ISSUE", TRACE_ISSUE},         {"DISPATCH", TRACE_ISSUE}, {"COMPLETE", TRACE_COMPLETE},
                 {"COMPLETION", TRACE_COMPLETE}, {"QUEUE", TRACE_QUEUE},    {"REQUEUE", TRACE_REQUEUE}};
    if (cell_length(item) == 1)
        return action_of_letter(upper_case(*item->start), action);
    const char *word = item->end;
    while (word > item->start && word[-1] != '_')
        word--;
    size_t length = (size_t)(item->end - word);
    for (size_t index = 0; index < COUNT_OF(WORDS); index++)
        if (is_word(word, length, WORDS[index].word) ||
            (length && upper_case(word[length - 1]) == 'D' && is_word(word, length - 1, WORDS[index].word))) {
            *action = WORDS[index].action;
            return true;
        }
    return false;
}

bool cell_as_boolean(const cell *item, bool *is_true) {
    size_t length = cell_length(item);
    *is_true = item->is_whole ? item->whole == 1 : is_word(item->start, length, "TRUE");
    return *is_true || (item->is_whole ? item->whole == 0 : is_word(item->start, length, "FALSE"));
}

size_t cell_append_text(const cell *item, char *text, size_t length, size_t capacity) {
    for (const char *at = item->start; at < item->end && length < capacity;
         at += 1 + (item->is_quoted && *at == '"'))
        text[length++] = *at;
    return length;
}
