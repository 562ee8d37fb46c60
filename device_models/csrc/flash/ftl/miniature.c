#include "device_models/csrc/flash/ftl/miniature.h"

#include <math.h>

/*
 * Greedy collection gains from the chance differences between blocks, which are larger in short ones: at 512
 * slots and 10% spare area, by 1% of the write amplification. The few blocks that are open or erased at any
 * time are also about 1% of 48 spare ones, once the reserve below has allowed for them.
 */
enum { BLOCK_SLOTS = 512, SPARE_BLOCKS = 48, LEAST_SLOTS = 1 << 17, SMALL_DIE_SLOTS = 1 << 18 };

static uint32_t scaled(uint32_t count, double factor) {
    return count ? (uint32_t)fmax(round(count * factor), 1) : 0;
}

ftl_design miniature_die(const flash_layout *layout, const ftl_config *config) {
    ftl_design small = {layout_of_one_die(layout), *config};
    flash_layout *shape = &small.layout;
    shape->slc_blocks_per_die = layout->slc_blocks_per_die;
    if (layout->slots_per_die.value <= SMALL_DIE_SLOTS)
        return small;
    /* A user's policy may count slots, so it gets blocks of the length that it knows. */
    uint32_t real_slots = layout->slots_per_block.value;
    uint32_t slots = config->gc == VICTIM_CUSTOM ? real_slots : MIN(real_slots, (uint32_t)BLOCK_SLOTS);
    double spare_share = 1 - (double)layout->units_per_die / layout->slots_per_die.value;
    uint32_t blocks = (uint32_t)fmin(fmax(ceil(SPARE_BLOCKS / spare_share), (double)LEAST_SLOTS / slots),
                                     layout->blocks_per_die);
    uint32_t reserve = 1 + config->hot_cold;
    double block_factor = (double)blocks / layout->blocks_per_die, slot_factor = (double)slots / real_slots;
    double unit_factor = slot_factor * (blocks - reserve) / (layout->blocks_per_die - reserve);

    /* Each slot is a page of its own, so nothing is padded. */
    shape->page_bytes = layout->unit_bytes;
    shape->page_shift = layout->unit_shift;
    shape->pages_per_row = shape->pages_per_gang = 1;
    shape->units_per_row = shape->units_per_batch = shape->units_per_chunk = divisor_of(1);
    shape->blocks_per_die = blocks;
    shape->pages_per_block = slots;
    shape->slots_per_block = divisor_of(slots);
    shape->slots_per_die = divisor_of(blocks * slots);
    shape->most_units_per_die = (blocks - reserve) * slots - 1;
    shape->units_per_die = MIN(scaled(layout->units_per_die, unit_factor), shape->most_units_per_die - 1);
    shape->starting_units_per_die =
        MIN(scaled(layout->starting_units_per_die, unit_factor), shape->units_per_die);
    shape->slc_blocks_per_die = scaled(layout->slc_blocks_per_die, block_factor);
    shape->slots_per_slc_block = scaled(layout->slots_per_slc_block, slot_factor);
    small.config.idle_free_blocks = scaled(config->idle_free_blocks, block_factor);
    return small;
}
