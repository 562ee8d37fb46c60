#include "common/csrc/fail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

__attribute__((noinline)) void report_error(error_report *error, error_kind kind, const char *format, ...) {
    if (error->kind != ERROR_NONE)
        return;
    error->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void report_errno(error_report *error, int code, const char *action, const char *path) {
    bool users_mistake = code == ENOENT || code == EACCES || code == EISDIR || code == ENOTDIR;
    report_error(error, users_mistake ? ERROR_INPUT : ERROR_SYSTEM, "%s: cannot %s: %s", path, action,
                 strerror(code));
}

void *allocate(size_t count, size_t item_bytes, error_report *error) {
    void *memory = calloc(count ? count : 1, item_bytes);
    if (!memory)
        FAIL_MEMORY(error);
    return memory;
}

void *allocate_scattered(size_t size_bytes, error_report *error) {
    void *table = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED) {
        FAIL_MEMORY(error);
        return NULL;
    }
    madvise(table, size_bytes, MADV_HUGEPAGE);
    return table;
}

void *enlarge(void *items, size_t *capacity, size_t item_bytes, error_report *error) {
    size_t count = 2 * *capacity + 4;
    void *larger = realloc(items, count * item_bytes);
    if (larger)
        *capacity = count;
    else
        FAIL_MEMORY(error);
    return larger;
}
