#include "device_models/csrc/flash/contents.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/drive.h"

flash_shape flash_read_shape(const device *drive) {
    const flash_layout *layout = &((const flash_drive *)drive)->ftl->layout;
    return (flash_shape){layout->dies, layout->blocks_per_die, layout->slots_per_block.value,
                         layout_units(layout)};
}

static void read_blocks(const die_tables *tables, const flash_layout *layout, block_contents *blocks) {
    const block_pool *pool = &tables->pool;
    for (uint32_t block = 0; block < pool->blocks; block++)
        blocks[block] = (block_contents){layout->slots_per_block.value, pool->erases[block]};
    for (uint32_t turn = 0; turn < pool->free_count; turn++)
        blocks[pool_free_block(pool, turn)].slots_written = 0;
    for (const frontier *open = tables->open; open <= tables->open + layout_slc_stream(layout); open++)
        if (open->block != NO_BLOCK)
            blocks[open->block].slots_written = open->slots_used;
}

bool flash_read_contents(device *drive, uint32_t *slots, block_contents *blocks, error_report *error) {
    ftl *tables = ((flash_drive *)drive)->ftl;
    flash_shape shape = flash_read_shape(drive);
    if (tables->config.mapping != MAPPING_PAGE)
        return FAIL_INPUT(error, "only a drive with page mapping can be drawn");
    if (tables->map.is_wide)
        return FAIL_INPUT(error, "the drive is too large to be drawn");
    for (uint32_t die = 0; die < shape.dies; die++) {
        if (!ftl_die(tables, die))
            return FAIL_FROM(error, &drive->error);
        read_blocks(&tables->dies[die], &tables->layout, blocks + (size_t)die * shape.blocks_per_die);
    }
    for (uint64_t unit = 0; unit < shape.units; unit++)
        slots[unit] = (uint32_t)ftl_slot_of(tables, unit);
    return true;
}
