#include "traces/csrc/trace_file.h"

#include "common/csrc/fail.h"

#include <inttypes.h>
#include <string.h>

static const trace_format *const FORMATS[] = {&BLKTRACE_FORMAT, &BLKPARSE_FORMAT, &DISKSIM_FORMAT};

static const struct {
    const char *start, *description;
} UNREADABLE[] = {
    {"\x1f\x8b", "is compressed with gzip; decompress it first"},
    {"\xfd\x37zXZ", "is compressed with xz; decompress it first"},
    {"BZh", "is compressed with bzip2; decompress it first"},
    {"\x28\xb5\x2f\xfd", "is compressed with zstd; decompress it first"},
    {"\xff\xfe", "is UTF-16 text; save it as UTF-8, for example with `iconv -f UTF-16 -t UTF-8`"},
    {"\xfe\xff", "is UTF-16 text; save it as UTF-8, for example with `iconv -f UTF-16 -t UTF-8`"},
};

static bool starts_with(const input_file *input, const char *text) {
    return input_available(input) >= strlen(text) && !memcmp(input->next, text, strlen(text));
}

static bool holds_only_space(const char *line) {
    return line[strspn(line, " \t\r")] == '\n';
}

static bool recognises_a_line(trace_file *file, const trace_format *format) {
    trace_file trial = {.time_unit_ns = 1, .size_unit_bytes = SECTOR_BYTES};
    *file->input.end = '\n';
    for (const char *line = file->input.next; line < file->input.end;) {
        trace_event event;
        if (format->parse_line(&trial, line, &event) == LINE_EVENT)
            return true;
        line = (const char *)memchr(line, '\n', (size_t)(file->input.end - line) + 1) + 1;
    }
    return false;
}

static bool lines_end_in_carriage_returns(const input_file *input) {
    for (const char *at = input->next; at < input->end; at++)
        if (*at == '\n' || !*at)
            return false;
    const char *first = memchr(input->next, '\r', input_available(input));
    return first && first + 1 < input->end;
}

static bool detect_format(trace_file *file, error_report *error) {
    if (lines_end_in_carriage_returns(&file->input))
        return FAIL_INPUT(error,
                          "%s: its lines end in carriage returns alone; convert them with `tr '\\r' '\\n'`",
                          file->input.path);
    for (size_t index = 0; index < COUNT_OF(UNREADABLE); index++)
        if (starts_with(&file->input, UNREADABLE[index].start))
            return FAIL_INPUT(error, "%s: %s", file->input.path, UNREADABLE[index].description);
    for (size_t index = 0; index < COUNT_OF(FORMATS); index++) {
        const trace_format *format = FORMATS[index];
        if (format->recognises ? format->recognises(&file->input) : recognises_a_line(file, format)) {
            file->format = format;
            return true;
        }
    }
    return FAIL_INPUT(error,
                      "%s: found no request of a known format in its first %d KiB; give a binary blktrace, "
                      "blkparse's default text output, or five columns of `time device sector count flags` "
                      "separated by spaces",
                      file->input.path, INPUT_WINDOW_BYTES / 1024);
}

static void skip_byte_order_mark(input_file *input) {
    if (starts_with(input, "\xef\xbb\xbf"))
        input->next += 3;
}

bool trace_file_open(trace_file *file, const char *path, const trace_options *options, error_report *error) {
    *file =
        (trace_file){.layout = options->layout, .time_unit_ns = options->time_unit_ns,
                     .size_unit_bytes = options->size_unit_bytes ? options->size_unit_bytes : SECTOR_BYTES};
    if (!input_open(&file->input, path, error))
        return false;
    skip_byte_order_mark(&file->input);
    if (!input_available(&file->input))
        return true;
    if (file->layout) {
        file->format = &TABLE_FORMAT;
        return true;
    }
    if (!detect_format(file, error))
        return false;
    if (file->format->units_are_open)
        file->format->choose_units(file);
    else if (options->time_unit_ns || options->size_unit_bytes)
        return FAIL_INPUT(error, "%s: the %s format fixes its units; leave out --time-unit and --size-unit",
                          path, file->format->name);
    return true;
}

bool trace_file_rewind(trace_file *file, error_report *error) {
    file->line_number = file->events = file->foreign_lines = file->first_foreign_line = 0;
    file->lost_events = file->last_sequence = 0;
    file->line_is_unterminated = false;
    if (!input_rewind(&file->input, error))
        return false;
    skip_byte_order_mark(&file->input);
    return true;
}

static read_result next_line(trace_file *file, const char **line, error_report *error) {
    input_file *input = &file->input;
    char *newline = memchr(input->next, '\n', input_available(input));
    if (UNLIKELY(!newline)) {
        if (!input_refill(input, error))
            return READ_FAILED;
        if (!input_available(input))
            return READ_END;
        newline = memchr(input->next, '\n', input_available(input));
    }
    file->line_number++;
    *line = input->next;
    if (UNLIKELY(!newline)) {
        if (!input->exhausted) {
            FAIL_INPUT(error, "%s, line %" PRIu64 ": is over the limit of %d KiB; the file may be damaged",
                       input->path, file->line_number, INPUT_WINDOW_BYTES / 1024);
            return READ_FAILED;
        }
        file->line_is_unterminated = true;
        *input->end = '\n';
    }
    input->next = newline ? newline + 1 : input->end;
    return READ_EVENT;
}

static void report_bad_line(const trace_file *file, const char *line, error_report *error) {
    char excerpt[96];
    size_t length = 0;
    for (; length < sizeof excerpt - 1 && line[length] != '\n' && line[length] != '\r'; length++)
        excerpt[length] = (char)(line[length] >= ' ' && line[length] <= '~' ? line[length]
                                 : line[length] == '\t'                     ? ' '
                                                                            : '?');
    excerpt[length] = '\0';
    if (file->line_is_unterminated)
        FAIL_INPUT(error,
                   "%s, line %" PRIu64
                   ": the trace is truncated in the middle of `%s` (%s); copy it again, or "
                   "delete that line",
                   file->input.path, file->line_number, excerpt, file->problem);
    else
        FAIL_INPUT(error, "%s, line %" PRIu64 ": %s, in `%s`; correct or delete the line", file->input.path,
                   file->line_number, file->problem, excerpt);
}

static read_result read_text_event(trace_file *file, trace_event *event, error_report *error) {
    for (;;) {
        const char *line = NULL;
        read_result result = next_line(file, &line, error);
        if (result != READ_EVENT)
            return result;
        line_result parsed = file->format->parse_line(file, line, event);
        if (parsed == LINE_EVENT) {
            file->events++;
            return READ_EVENT;
        }
        if (parsed == LINE_IGNORED || holds_only_space(line) || line[strspn(line, " \t")] == '#')
            continue;
        if (parsed == LINE_BAD) {
            report_bad_line(file, line, error);
            return READ_FAILED;
        }
        if (!file->foreign_lines++)
            file->first_foreign_line = file->line_number;
    }
}

read_result trace_file_next(trace_file *file, trace_event *event, error_report *error) {
    if (!file->format)
        return READ_END;
    return file->format->parse_line ? read_text_event(file, event, error)
                                    : file->format->read_record(file, event, error);
}
