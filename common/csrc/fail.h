/* Filling in an error report. The first failure is kept, because later ones follow from it. */
#pragma once

#include "common/csrc/error.h"

#include <stdbool.h>
#include <stddef.h>

__attribute__((cold, format(printf, 3, 4))) void report_error(error_report *error, error_kind kind,
                                                              const char *format, ...);

/* Each of these is false, so that a caller can return it. */
#define FAIL(error, kind, ...) (report_error(error, kind, __VA_ARGS__), failed())
#define FAIL_INPUT(error, ...) FAIL(error, ERROR_INPUT, __VA_ARGS__)
#define FAIL_MEMORY(error) FAIL(error, ERROR_MEMORY, "out of memory")
#define FAIL_FROM(error, cause) FAIL(error, (cause)->kind, "%s", (cause)->message)
#define FAIL_ERRNO(error, code, action, path) (report_errno(error, code, action, path), failed())

__attribute__((cold)) void report_errno(error_report *error, int code, const char *action, const char *path);

static inline bool failed(void) {
    return false;
}

/* Zeroed memory for `count` items, or NULL with the failure reported. */
void *allocate(size_t count, size_t item_bytes, error_report *error);
/* Zeroed memory for a table whose look-ups are scattered: in small pages, most would miss the TLB as well as
 * the cache. Free it with munmap. */
void *allocate_scattered(size_t size_bytes, error_report *error);
/* Makes an array about twice as large. On failure returns NULL, and leaves it and its capacity as they were.
 */
void *enlarge(void *items, size_t *capacity, size_t item_bytes, error_report *error);
