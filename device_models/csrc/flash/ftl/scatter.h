/*
 * Where the units of a large aged die lie, computed and not stored.
 *
 * The die's units stand in a random order, and each block in turn holds the next so many of them. Within a
 * block they take random slots. So the tables grow with the number of blocks and with the length of one, but
 * not with the number of units. Saved drives rely on these formulas: a change needs a new format.
 */
#pragma once

#include "common/csrc/permutation.h"
#include "device_models/csrc/flash/layout.h"

typedef struct {
    permutation order; /* shuffles a unit's rank to its position in the random order */
    uint32_t blocks, slots_per_block;
    uint32_t packed_block; /* its units fill its first slots, as GC left them; or NO_BLOCK */
    uint32_t *firsts;      /* each block's first position, and then the number of units */
    uint32_t *slot_order;  /* a random order of a block's slots, which each block rotates differently */
    uint32_t *block_near;  /* the block of each 2^near_bits-th position, where a search starts */
    unsigned near_bits;
} scatter;

/* `valid` has the number of units in each block. They must add up to the layout's starting units. */
scatter *scatter_open(const flash_layout *layout, const uint32_t *valid, uint64_t key, error_report *error);
void scatter_close(scatter *self);

static inline uint32_t scatter_units_in(const scatter *self, uint32_t block) {
    return self->firsts[block + 1] - self->firsts[block];
}

/* The slot is counted from the start of the die. */
uint32_t scatter_slot_of(const scatter *self, uint32_t rank);
/* Writes the rank of the unit in each slot of a block, or NO_RANK. */
void scatter_list_ranks(const scatter *self, uint32_t block, uint32_t *ranks);
