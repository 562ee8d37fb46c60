/* Buffered writing to a file that the caller opened. A failure is remembered and reported at the end. */
#pragma once

#include "common/csrc/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int descriptor, failure_errno;
    size_t used_bytes;
    char buffer[1 << 16];
} file_writer;

void file_writer_put(file_writer *writer, const void *data, size_t size_bytes);
/* Writes what is buffered. `what` names the file in an error. */
bool file_writer_finish(file_writer *writer, const char *what, error_report *error);

/* Writes a number and the character after it, and returns the end. printf would take longer than simulating
 * a request. */
static inline char *put_decimal(char *out, uint64_t value, char separator) {
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    while (first < digits + sizeof digits)
        *out++ = *first++;
    *out++ = separator;
    return out;
}
