#include "device_models/csrc/flash/ftl/miniature.h"

#include <assert.h>
#include <math.h>

/* The space in open and erased blocks is known only to half a block, which is 1% of 48 spare blocks. */
enum { SPARE_BLOCKS = 48, LEAST_SLOTS = 1 << 16 };
enum { BLOCK_SLOTS = 256, BATCH_SLOTS = 16 };

/* A user's choice of victim may count slots, so it gets blocks of the length that it knows. */
static uint32_t block_slots_for(const ftl *drive) {
    uint32_t slots = drive->layout.slots_per_block.value;
    return drive->policy.chosen.victims == VICTIMS_UNKNOWN ? slots : MIN(slots, (uint32_t)BLOCK_SLOTS);
}

uint32_t fewest_representative_blocks(const ftl *drive) {
    const flash_layout *layout = &drive->layout;
    /* Each stream keeps a block open, and those must take the same share of the spare area. */
    if (layout_slc_stream(layout) > 2 || drive->reclaim)
        return layout->blocks_per_die;
    double spare_share = 1 - (double)layout->units_per_die / layout->slots_per_die.value;
    double blocks = fmax(ceil(SPARE_BLOCKS / spare_share), (double)LEAST_SLOTS / block_slots_for(drive));
    return (uint32_t)fmin(blocks, layout->blocks_per_die);
}

static uint32_t scaled(uint32_t count, double factor) {
    return count ? (uint32_t)fmax(round(count * factor), 1) : 0;
}

/*
 * Greedy collection gains from the chance differences between blocks, as if each had half a slot more
 * (Desnoyers, "Analytic Models of SSD Write Performance"). Short blocks get more data to make up for that.
 */
static double unit_factor_for(const ftl *drive, uint32_t blocks, uint32_t slots) {
    const flash_layout *layout = &drive->layout;
    double reserve = layout_working_blocks(layout),
           gain = drive->policy.chosen.victims == VICTIMS_EMPTIEST ? 0.5 : 0;
    return (slots + gain) * (blocks - reserve) /
           ((layout->slots_per_block.value + gain) * (layout->blocks_per_die - reserve));
}

/*
 * Long batches are quicker to play. But pacing with move streams copies a batch from a block that a log is
 * overwriting before it can wait for the rest, so there a batch is no larger a part of a block than the
 * drive's.
 */
static uint32_t batch_slots_for(const ftl *drive, uint32_t slots) {
    const flash_layout *layout = &drive->layout;
    uint32_t batch = slots % BATCH_SLOTS || slots < BLOCK_SLOTS ? 1 : BATCH_SLOTS;
    double in_proportion = (double)slots * layout->units_per_batch.value / layout->slots_per_block.value;
    while (drive->config.gc_paced && layout->move_streams && batch > fmax(in_proportion, 1))
        batch /= 2;
    return batch;
}

/* The die sets keep their proportions, and a die stands for each group that a reclaim unit spans. */
static void set_dies(flash_layout *shape, const ftl *drive, uint32_t wanted) {
    const flash_layout *layout = &drive->layout;
    uint32_t spanned = drive->config.reclaim_unit_dies, grain = spanned ? spanned : layout->sets[0].dies;
    for (uint32_t set = 0; set < layout->set_count; set++)
        grain = (uint32_t)greatest_common_divisor(grain, layout->sets[set].dies);
    assert(grain && grain <= layout->dies);
    uint32_t copies = spanned ? 1 : MAX(wanted / (layout->dies / grain), 1);
    shape->dies = layout->dies / grain * copies;
    shape->channels = shape->domains = divisor_of(shape->dies);
    shape->set_count = layout->set_count;
    for (uint32_t set = 0, first = 0; set < layout->set_count; first += shape->sets[set++].dies)
        shape->sets[set] = (die_set){0, shape->dies, first, layout->sets[set].dies / grain * copies};
}

ftl_design miniature_of(const ftl *drive, uint32_t most_blocks, uint32_t most_slots) {
    const flash_layout *layout = &drive->layout;
    const ftl_config *config = &drive->config;
    if (!drive->policy.chosen.may_shrink ||
        (layout_slots(layout) <= most_slots && layout->blocks_per_die <= most_blocks))
        return (ftl_design){*layout, *config};
    ftl_design small = {layout_of_one_die(layout), *config};
    flash_layout *shape = &small.layout;
    uint32_t slots = block_slots_for(drive), blocks = MIN(most_blocks, layout->blocks_per_die);
    uint32_t batch = batch_slots_for(drive, slots);
    assert(batch);
    set_dies(shape, drive, MIN(most_slots / (blocks * slots), layout->dies));
    small.config.reclaim_unit_dies = MIN(config->reclaim_unit_dies, 1);
    /* Each slot is a page of its own, so nothing is padded. */
    shape->page_bytes = layout->unit_bytes;
    shape->page_shift = layout->unit_shift;
    shape->pages_per_row = 1;
    shape->pages_per_gang = batch;
    shape->units_per_row = shape->units_per_chunk = divisor_of(1);
    shape->units_per_batch = divisor_of(batch);
    shape->blocks_per_die = blocks;
    shape->pages_per_block = slots;
    shape->slots_per_block = divisor_of(slots);
    shape->slots_per_die = divisor_of(blocks * slots);

    double unit_factor = unit_factor_for(drive, blocks, slots);
    shape->most_units_per_die = (uint32_t)layout_most_collectable_units(shape);
    shape->units_per_die = MIN(scaled(layout->units_per_die, unit_factor), shape->most_units_per_die - batch);
    shape->starting_units_per_die =
        MIN(scaled(layout->starting_units_per_die, unit_factor), shape->units_per_die);
    /* The addresses of the die sets follow those of the map's table. */
    if (shape->set_count > 1)
        shape->table_units =
            shape->dies * (uint64_t)((double)layout->table_units * unit_factor / layout->dies);

    double block_factor = (double)blocks / layout->blocks_per_die;
    shape->slc_blocks_per_die = scaled(layout->slc_blocks_per_die, block_factor);
    shape->slots_per_slc_block =
        scaled(layout->slots_per_slc_block, (double)slots / batch / layout->slots_per_block.value) * batch;
    small.config.idle_free_blocks = scaled(config->idle_free_blocks, block_factor);
    return small;
}
