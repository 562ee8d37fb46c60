/*
 * The shape of a flash drive, and the striping of logical addresses over its dies. The terms that all the
 * flash code uses are defined here.
 *
 * THE HARDWARE
 *
 *   channel 0 ==+========+========+========+      A CHANNEL is a bus, on which one die at a time transfers.
 *             die 0    die 4    die 2    die 6    A PACKAGE is a chip that holds dies.
 *             \- package --/    \- package --/    A DIE does one read, program or erase at a time.
 *   channel 1 ==+========+========+========+      Dies are numbered across the channels first, and then
 *             die 1    die 5    die 3    die 7    across the packages.
 *             \- package --/    \- package --/
 *
 * A die is divided into PLANES, and a plane into erase blocks. An erase block is a run of PAGES, which are
 * what the cells read and program. They are programmed in order, and can only be erased all together.
 *
 * INSIDE A DIE
 *
 * With two planes, multi-plane commands, 16 KiB pages and 4 KiB units:
 *
 *                     plane 0                     plane 1
 *              +----+----+----+----+       +----+----+----+----+  -.
 *      page 0  |  0 |  1 |  2 |  3 |       |  4 |  5 |  6 |  7 |   |  page 1
 *              +----+----+----+----+       +----+----+----+----+   |
 *      page 2  |  8 |  9 | 10 | 11 |       | 12 | 13 | 14 | 15 |   |  page 3
 *              +----+----+----+----+       +----+----+----+----+   |
 *              :    erase block    :       :    erase block    :   |  one block
 *              +----+----+----+----+       +----+----+----+----+  -'
 *              |slot|
 *              |<------ row ------>|
 *              |<---------------- gang = batch --------------->|
 *
 *   UNIT   The piece of logical address space that one entry of the FTL's map covers.
 *   SLOT   A place in flash for one unit. The numbers in the boxes are slots. Slots and pages are numbered
 *          through the whole drive: die by die, and block by block.
 *   ROW    The least that can be written: one page, or the pages of one slot if that is larger. Slots of a
 *          row for which there is no data are padding.
 *   GANG   The pages that one command can reach: one in each plane, or a single page without multi-plane
 *          commands.
 *   BATCH  The most that the FTL writes to a die at a time: a gang or a row, whichever is larger.
 *   BLOCK  What the FTL allocates, collects and erases: one erase block from each plane, with its pages
 *          alternating between them, or a single erase block without multi-plane commands.
 *
 * With one plane, 4 KiB pages and 16 KiB units, it is the slot that spans pages:
 *
 *              +--------+--------+--------+--------+
 *              | page 0 | page 1 | page 2 | page 3 |
 *              +--------+--------+--------+--------+
 *              |< gang >|
 *              |<------ slot = row = batch ------->|
 *
 * LOGICAL ADDRESSES
 *
 *   units    | 0  1  2  3 | 4  5  6  7 | 8  9 10 11 | 12 ...     with 4 units in a chunk, and 2 domains
 *            |  domain 0  |  domain 1  |  domain 0  |
 *
 *   CHUNK   A run of consecutive units that striping keeps together.
 *   DOMAIN  What the chunks are dealt to in turn: a die, or all the dies of a package or of a channel.
 *   HOME    The die that striping gives a unit. Static placement always writes the unit there; dynamic
 *           placement writes it to any free die.
 *
 * If the map is cached, its table takes the first units, and the host's follow.
 *
 * STREAMS
 *
 *   STREAM        A series of blocks, of which each die has one open. The host's writes have one for each
 *                 placement handle, or as many as a policy asks for. Data that collection moves has the next.
 *   RECLAIM UNIT  A block of one stream on each of several dies, which are filled and collected together.
 *   DIE SET       The dies that a namespace owns, or those that all the others share. Each set has a range of
 *                 the addresses, striped over its own dies, and no data leaves it.
 */
#pragma once

#include "common/csrc/numbers.h"
#include "device_models/csrc/flash/policies.h"

#define NO_SLOT UINT64_MAX
#define NO_UNIT UINT64_MAX
#define NO_RANK UINT32_MAX

/* What an entry of the map takes in a real drive. */
enum { MAP_ENTRY_BYTES = 4 };

/* Of the dies on some neighbouring channels, counted across those first, it has `dies` from `first_index`. */
typedef struct {
    uint32_t first_channel, channels, first_index, dies;
} die_set;

typedef struct {
    uint64_t first_unit, end_unit;
} unit_range;

typedef struct {
    uint32_t dies, blocks_per_die, units_per_die;
    uint32_t page_bytes, unit_bytes, page_shift, unit_shift, pages_per_row;
    divisor units_per_row, slots_per_block, slots_per_die;
    divisor channels, units_per_chunk, domains, dies_per_domain;
    uint32_t pages_per_gang, pages_per_block;
    divisor units_per_batch;
    uint64_t table_units;
    uint32_t starting_units_per_die;
    uint32_t most_units_per_die; /* beyond this, GC might find no victim */
    uint32_t slc_blocks_per_die, slots_per_slc_block;
    uint32_t write_streams, move_streams;
    uint32_t reserved_blocks; /* the erased blocks that one victim's data may need */
    uint32_t least_gain_rows; /* a victim must free this many, since each stream may pad its last row */
    uint32_t set_count, namespace_count;
    /* For an order other than channel, package, die, plane: the count and the usual stride of each level. */
    bool reordered;
    uint32_t level_counts[STRIPING_LEVELS], level_strides[STRIPING_LEVELS];
    die_set sets[MAX_NAMESPACES]; /* in the order of their addresses */
    unit_range namespaces[MAX_NAMESPACES];
} flash_layout;

/* A unit's home die, and its index among that die's units in order of address. */
typedef struct {
    uint32_t die, rank;
} unit_home;

/* A slot's die, its block in that die, and its index in that block. */
typedef struct {
    uint32_t die, block, index;
} slot_place;

bool layout_init(flash_layout *layout, const flash_config *config, const ssdtwin_policy *plugin,
                 error_report *error);

/* The layout of a drive made of just one of this drive's dies. */
flash_layout layout_of_one_die(const flash_layout *layout);

static inline uint64_t layout_units(const flash_layout *layout) {
    return (uint64_t)layout->dies * layout->units_per_die;
}

static inline uint64_t layout_slots(const flash_layout *layout) {
    return (uint64_t)layout->dies * layout->slots_per_die.value;
}

/* The size of the map's table, and so the FTL's address of the host's byte 0. */
static inline uint64_t layout_table_bytes(const flash_layout *layout) {
    return layout->table_units << layout->unit_shift;
}

/* How much of a range, from its start, lies within both one unit and one page. */
static inline uint32_t layout_bytes_in_one_read(const flash_layout *layout, uint64_t offset_bytes,
                                                uint64_t end_bytes) {
    uint32_t mask = MIN(layout->page_bytes, layout->unit_bytes) - 1;
    return (uint32_t)(MIN(end_bytes, (offset_bytes | mask) + 1) - offset_bytes);
}

/* For a reordered layout. A chunk's place is the number of the chunk that the usual order would put there. */
uint64_t layout_chunk_to_place(const flash_layout *layout, uint64_t chunk);
uint64_t layout_place_to_chunk(const flash_layout *layout, uint64_t place);

/* For a layout with several die sets, and a unit of the host's. */
unit_home layout_home_in_set(const flash_layout *layout, uint64_t unit);
uint64_t layout_unit_in_set(const flash_layout *layout, unit_home home);

static inline unit_home layout_home_of(const flash_layout *layout, uint64_t unit) {
    if (UNLIKELY(layout->set_count > 1) && unit >= layout->table_units)
        return layout_home_in_set(layout, unit);
    long_division chunk = divide_long(unit, layout->units_per_chunk);
    if (UNLIKELY(layout->reordered))
        chunk.quotient = layout_chunk_to_place(layout, chunk.quotient);
    long_division stripe = divide_long(chunk.quotient, layout->domains);
    uint64_t rank_in_domain = stripe.quotient * layout->units_per_chunk.value + chunk.remainder;
    if (layout->dies_per_domain.value == 1)
        return (unit_home){stripe.remainder, (uint32_t)rank_in_domain};
    /* A domain of several dies gives them a row each in turn. */
    long_division row = divide_long(rank_in_domain, layout->units_per_row);
    long_division turn = divide_long(row.quotient, layout->dies_per_domain);
    return (unit_home){stripe.remainder + turn.remainder * layout->domains.value,
                       (uint32_t)turn.quotient * layout->units_per_row.value + row.remainder};
}

static inline uint64_t layout_unit_at(const flash_layout *layout, unit_home home) {
    if (UNLIKELY(layout->set_count > 1) && home.rank >= layout->table_units / layout->dies)
        return layout_unit_in_set(layout, home);
    division member = divide(home.die, layout->domains);
    division row = divide(home.rank, layout->units_per_row);
    uint64_t row_in_domain = (uint64_t)row.quotient * layout->dies_per_domain.value + member.quotient;
    long_division stripe =
        divide_long(row_in_domain * layout->units_per_row.value + row.remainder, layout->units_per_chunk);
    uint64_t chunk = stripe.quotient * layout->domains.value + member.remainder;
    if (UNLIKELY(layout->reordered))
        chunk = layout_place_to_chunk(layout, chunk);
    return chunk * layout->units_per_chunk.value + stripe.remainder;
}

static inline uint32_t layout_die_of_slot(const flash_layout *layout, uint64_t slot) {
    return (uint32_t)divide_long(slot, layout->slots_per_die).quotient;
}

static inline slot_place layout_place_of(const flash_layout *layout, uint64_t slot) {
    long_division die = divide_long(slot, layout->slots_per_die);
    division block = divide(die.remainder, layout->slots_per_block);
    return (slot_place){(uint32_t)die.quotient, block.quotient, block.remainder};
}

static inline uint64_t layout_page_of(const flash_layout *layout, uint64_t slot, uint32_t byte_in_unit) {
    return ((slot << layout->unit_shift) + byte_in_unit) >> layout->page_shift;
}

static inline uint64_t layout_first_slot(const flash_layout *layout, uint32_t die, uint32_t block) {
    return (uint64_t)die * layout->slots_per_die.value + (uint64_t)block * layout->slots_per_block.value;
}

/* No unit from this one on holds data at the start. */
static inline uint64_t layout_end_of_starting_units(const flash_layout *layout) {
    uint64_t last_dies = layout->sets[layout->set_count - 1].dies;
    return layout->starting_units_per_die
               ? layout_units(layout) - last_dies * (layout->units_per_die - layout->starting_units_per_die)
               : 0;
}

/* The number of the SLC cache's stream, which follows all the others. */
static inline uint32_t layout_slc_stream(const flash_layout *layout) {
    return layout->write_streams + layout->move_streams;
}

/* The blocks of a die that hold no sealed data under a load of one stream. */
static inline uint32_t layout_working_blocks(const flash_layout *layout) {
    return layout->reserved_blocks + (layout->move_streams > 0);
}

/* The most valid slots that a block can have and still be worth collecting. */
static inline uint32_t layout_most_valid(const flash_layout *layout) {
    return layout->slots_per_block.value - layout->least_gain_rows * layout->units_per_row.value;
}

/* The most units that a page-mapped die can hold while some full block is sure to be worth collecting. */
uint64_t layout_most_collectable_units(const flash_layout *layout);

/* The logical blocks of a die, for the schemes that map whole blocks. */
static inline uint32_t layout_logical_blocks(const flash_layout *layout) {
    return (uint32_t)divide_up(layout->units_per_die, layout->slots_per_block.value);
}
