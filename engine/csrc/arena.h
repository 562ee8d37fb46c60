/* Memory that counts against the query's limit, and is freed all at once. One task at a time
 * uses an arena. */
#pragma once

#include "engine/csrc/operator.h"

#define UNLIMITED_BYTES UINT64_MAX

/* What an allocation counts beyond its size. */
enum {
    ALLOCATION_OVERHEAD_BYTES = 16,
    IO_ALLOCATION_OVERHEAD_BYTES = ALLOCATION_OVERHEAD_BYTES + IO_ALIGNMENT_BYTES
};

typedef struct arena_block arena_block;

typedef struct {
    query *run;
    operator_stats *owner; /* NULL for what operators share */
    arena_block *blocks;
    uint64_t size_bytes;
} arena;

/* An empty one, of the operator that the worker is working for. */
static inline arena arena_of(const worker *who) {
    return (arena){.run = who->run, .owner = who->working_for};
}

/* What is left of a budget, which may be nothing. */
static inline uint64_t left_of(uint64_t budget_bytes, uint64_t used_bytes) {
    return budget_bytes - MIN(budget_bytes, used_bytes);
}

/* Zeroed, or NULL with the failure reported. */
void *arena_allocate(arena *memory, size_t count, size_t item_bytes, error_report *error);
/* Not zeroed. */
void *arena_allocate_raw(arena *memory, size_t size_bytes, error_report *error);
/* Aligned for the seam, and not zeroed. */
char *arena_allocate_io(arena *memory, size_t size_bytes, error_report *error);
/* Room for a batch of each type. */
char **arena_allocate_columns(arena *memory, const value_type *types, uint32_t count, error_report *error);
/* In a dry run, counts memory that would be allocated later. The arena must not be empty. */
void arena_count_in_dry_run(arena *memory, uint64_t size_bytes);
void arena_free(arena *memory);
