/* The addresses that traces touch, as ranges of whole blocks, in bounded memory. */
#pragma once

#include "traces/csrc/reader.h"

/* With more ranges than this, the narrowest gaps between them may count as touched. */
enum { RANGE_BLOCK_BYTES = 4096, MOST_EXACT_RANGES = 4194304 };

typedef struct {
    uint64_t start_bytes, end_bytes;
} byte_range;

/* Start from zeroed memory. Between calls, the ranges are in order, and none touches the next. */
typedef struct {
    byte_range *ranges;
    size_t count, capacity;
    uint64_t closed_gap_bytes; /* gaps up to this wide are within the ranges */
} range_set;

/* Reads to the end. `op_bits` has a bit for each `request_op` that counts. */
bool range_set_add_trace(range_set *set, trace_reader *reader, uint32_t op_bits, error_report *error);
uint64_t range_set_bytes(const range_set *set);
void range_set_free(range_set *set);
