#include "traces/csrc/input_file.h"

#include "common/csrc/fail.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool input_open(input_file *input, const trace_source *source, error_report *error) {
    *input = (input_file){.source = *source, .buffer = allocate(1, INPUT_WINDOW_BYTES + 16, error)};
    input->next = input->end = input->buffer;
    return input->buffer && input_refill(input, error);
}

void input_close(input_file *input) {
    free(input->buffer);
}

bool input_rewind(input_file *input, error_report *error) {
    input->next = input->buffer;
    if (input->read_bytes == input_available(input))
        return true;
    input->end = input->buffer;
    input->read_bytes = 0;
    input->exhausted = false;
    return input_refill(input, error);
}

static ptrdiff_t read_some(input_file *input, char *into, size_t capacity, error_report *error) {
    const trace_source *source = &input->source;
    if (source->decoder)
        return source->decoder(source->number, input->read_bytes, into, capacity, &input->consumed_bytes,
                               error);
    ssize_t got = 0;
    do
        got = pread(source->descriptor, into, capacity, (off_t)input->read_bytes);
    while (got < 0 && errno == EINTR);
    if (got < 0)
        report_errno(error, errno, "read the trace", source->name);
    input->consumed_bytes = input->read_bytes;
    return got;
}

bool input_refill(input_file *input, error_report *error) {
    size_t held_bytes = input_available(input);
    memmove(input->buffer, input->next, held_bytes);
    input->next = input->buffer;
    input->end = input->buffer + held_bytes;
    while (input_available(input) < INPUT_WINDOW_BYTES && !input->exhausted) {
        ptrdiff_t got = read_some(input, input->end, INPUT_WINDOW_BYTES - input_available(input), error);
        if (got < 0)
            return false;
        input->exhausted = got == 0;
        input->read_bytes += (uint64_t)got;
        input->end += got;
    }
    return true;
}
