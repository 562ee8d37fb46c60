/*
 * The shape of a flash drive, and the striping of logical addresses over its dies.
 *
 * A unit is what the FTL maps; a slot is a place in flash for one unit. A row is what is programmed at a
 * time: one page, or the pages of one unit if that is larger. Dies are numbered channel first, then package.
 *
 * With multi-plane commands, a block is one block from each plane, and its pages alternate between them. A
 * gang is the pages that one command can reach, and a batch is a gang or a row, whichever is larger.
 *
 * If the map is cached, its table takes the first units, and the host's follow.
 */
#pragma once

#include "common/csrc/numbers.h"
#include "device_models/csrc/flash/flash.h"

#define NO_SLOT UINT32_MAX
#define NO_UNIT UINT32_MAX

enum { MAP_ENTRY_BYTES = 4 };

typedef struct {
    uint32_t dies, blocks_per_die, units_per_die;
    uint32_t page_bytes, unit_bytes, page_shift, unit_shift, pages_per_row;
    divisor units_per_row, slots_per_block, slots_per_die;
    divisor channels, units_per_chunk, domains, dies_per_domain;
    uint32_t pages_per_gang, pages_per_block;
    divisor units_per_batch;
    uint32_t table_units, starting_units_per_die;
    uint32_t most_units_per_die; /* beyond this, collection might find no victim */
    uint32_t slc_blocks_per_die, slots_per_slc_block;
    /* For an order other than channel, package, die, plane: the count and the usual stride of each level. */
    bool reordered;
    uint32_t level_counts[STRIPING_LEVELS], level_strides[STRIPING_LEVELS];
} flash_layout;

/* Where striping puts a unit: its die, and its rank among that die's units. */
typedef struct {
    uint32_t die, rank;
} unit_home;

bool layout_init(flash_layout *layout, const flash_config *config, error_report *error);

/* The layout of a drive made of just one of this drive's dies. */
flash_layout layout_of_one_die(const flash_layout *layout);

static inline uint32_t layout_units(const flash_layout *layout) {
    return layout->dies * layout->units_per_die;
}

/* The size of the map's table, and so the FTL's address of the host's byte 0. */
static inline uint64_t layout_table_bytes(const flash_layout *layout) {
    return (uint64_t)layout->table_units << layout->unit_shift;
}

/* How much of a range, from its start, lies within both one unit and one page. */
static inline uint32_t layout_bytes_in_one_read(const flash_layout *layout, uint64_t offset_bytes,
                                                uint64_t end_bytes) {
    uint32_t mask = MIN(layout->page_bytes, layout->unit_bytes) - 1;
    return (uint32_t)(MIN(end_bytes, (offset_bytes | mask) + 1) - offset_bytes);
}

/* Between a chunk's number and the number that the usual order gives to its place. */
uint32_t layout_chunk_to_place(const flash_layout *layout, uint32_t chunk);
uint32_t layout_place_to_chunk(const flash_layout *layout, uint32_t place);

static inline unit_home layout_home_of(const flash_layout *layout, uint32_t unit) {
    division chunk = divide(unit, layout->units_per_chunk);
    if (UNLIKELY(layout->reordered))
        chunk.quotient = layout_chunk_to_place(layout, chunk.quotient);
    division stripe = divide(chunk.quotient, layout->domains);
    uint32_t rank_in_domain = stripe.quotient * layout->units_per_chunk.value + chunk.remainder;
    if (layout->dies_per_domain.value == 1)
        return (unit_home){stripe.remainder, rank_in_domain};
    /* A domain of several dies gives them a row each in turn. */
    division row = divide(rank_in_domain, layout->units_per_row);
    division turn = divide(row.quotient, layout->dies_per_domain);
    return (unit_home){stripe.remainder + turn.remainder * layout->domains.value,
                       turn.quotient * layout->units_per_row.value + row.remainder};
}

static inline uint32_t layout_unit_at(const flash_layout *layout, unit_home home) {
    division member = divide(home.die, layout->domains);
    division row = divide(home.rank, layout->units_per_row);
    uint32_t row_in_domain = row.quotient * layout->dies_per_domain.value + member.quotient;
    division stripe =
        divide(row_in_domain * layout->units_per_row.value + row.remainder, layout->units_per_chunk);
    uint32_t chunk = stripe.quotient * layout->domains.value + member.remainder;
    if (UNLIKELY(layout->reordered))
        chunk = layout_place_to_chunk(layout, chunk);
    return chunk * layout->units_per_chunk.value + stripe.remainder;
}

static inline uint32_t layout_die_of_slot(const flash_layout *layout, uint32_t slot) {
    return divide(slot, layout->slots_per_die).quotient;
}

/* Pages are numbered across the whole drive. */
static inline uint64_t layout_page_of(const flash_layout *layout, uint32_t slot, uint32_t byte_in_unit) {
    return (((uint64_t)slot << layout->unit_shift) + byte_in_unit) >> layout->page_shift;
}

static inline uint32_t layout_first_slot(const flash_layout *layout, uint32_t die, uint32_t block) {
    return die * layout->slots_per_die.value + block * layout->slots_per_block.value;
}

/* The logical blocks of a die, for the schemes that map whole blocks. */
static inline uint32_t layout_logical_blocks(const flash_layout *layout) {
    return (uint32_t)divide_up(layout->units_per_die, layout->slots_per_block.value);
}
