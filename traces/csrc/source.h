/* Where the bytes of one file of a trace come from. */
#pragma once

#include "common/csrc/error.h"

#include <stddef.h>
#include <stdint.h>

/*
 * Gives the next bytes of a source that must be decoded first, and returns how many: 0 at the end, -1 on
 * failure. A `position` of 0 begins again. `consumed_bytes` is how much of the source's size it has used.
 */
typedef ptrdiff_t (*source_decoder)(uint32_t number, uint64_t position, char *buffer, size_t capacity,
                                    uint64_t *consumed_bytes, error_report *error);

/* The caller keeps all of it until the reader is closed. */
typedef struct {
    const char *name;
    uint64_t size_bytes;    /* for the progress; 0 if unknown */
    int descriptor;         /* of a plain file */
    source_decoder decoder; /* used in its place, unless NULL */
    uint32_t number;        /* for the decoder */
} trace_source;
