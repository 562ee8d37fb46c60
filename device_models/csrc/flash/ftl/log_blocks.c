/*
 * The schemes that map whole blocks. A logical block has a data block, where each unit lies at its own
 * offset, and while it is being rewritten a log block too. A merge makes one block of the two again.
 *
 * Hybrid mapping appends units to the log block in any order, as in Kim and others, "A Space-Efficient Flash
 * Translation Layer for CompactFlash Systems". Block mapping has one such block on a die and keeps it in
 * order, by copying whatever a write skips.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/ftl/ftl.h"

#include <string.h>

static bool start_die(ftl *self, uint32_t die) {
    const flash_layout *layout = &self->layout;
    die_tables *tables = &self->dies[die];
    uint32_t logical_blocks = layout_logical_blocks(layout), units = layout->starting_units_per_die;
    tables->data_blocks = allocate(logical_blocks, sizeof *tables->data_blocks, self->error);
    tables->log_blocks = allocate(self->config.log_blocks, sizeof *tables->log_blocks, self->error);
    if (!tables->data_blocks || !tables->log_blocks ||
        !pool_init(&tables->pool, layout->blocks_per_die, self->error))
        return false;
    for (uint32_t block = 0; block < layout->blocks_per_die; block++) {
        uint32_t used = MIN(units, layout->slots_per_block.value);
        units -= used;
        if (block < logical_blocks)
            tables->data_blocks[block] = (frontier){used ? block : NO_BLOCK, used};
        if (!used)
            pool_add_free(&tables->pool, block);
    }
    return true;
}

/* Copies a logical block's units to their own offsets in `target`, from its next slot up to `end_index`. */
static bool copy_units(ftl *self, uint32_t die, uint32_t logical_block, frontier *target, uint32_t end_index,
                       flash_sink *sink) {
    const flash_layout *layout = &self->layout;
    uint32_t first_rank = logical_block * layout->slots_per_block.value;
    uint64_t first_slot = layout_first_slot(layout, die, target->block);
    end_index = MIN(end_index, layout->units_per_die - first_rank);
    for (uint32_t start = target->slots_used, end = 0; start < end_index; start = end) {
        end = MIN(end_index, (start | (layout->units_per_batch.value - 1)) + 1);
        /* All the reads of a batch come before its programs, so that each can be one command. */
        for (flash_action action = FLASH_READ; action <= FLASH_PROGRAM; action++) {
            for (uint32_t index = start; index < end; index++) {
                uint64_t unit = layout_unit_at(layout, (unit_home){die, first_rank + index});
                uint64_t old_slot = ftl_slot_of(self, unit);
                if (old_slot == NO_SLOT)
                    continue;
                ftl_emit(self, action, action == FLASH_READ ? old_slot : first_slot + index, 1, true, sink);
                if (action == FLASH_PROGRAM && !ftl_record_place(self, unit, old_slot, first_slot + index))
                    return false;
                target->slots_used = index + 1;
            }
        }
    }
    return true;
}

static log_block take_log_block(die_tables *tables, uint32_t index) {
    log_block taken = tables->log_blocks[index];
    memmove(&tables->log_blocks[index], &tables->log_blocks[index + 1],
            (--tables->log_count - index) * sizeof taken);
    return taken;
}

static bool merge(ftl *self, uint32_t die, log_block log, flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    frontier *data = &tables->data_blocks[log.logical_block];
    frontier merged = log.in_order ? log.place : (frontier){.block = ftl_take_free_block(self, tables)};
    if (!copy_units(self, die, log.logical_block, &merged, self->layout.slots_per_block.value, sink))
        return false;
    if (sink && !log.in_order)
        sink->counters->full_merges++;
    else if (sink && merged.slots_used > log.place.slots_used)
        sink->counters->partial_merges++;
    else if (sink)
        sink->counters->switch_merges++;
    ftl_erase(self, die, data->block, sink);
    if (!log.in_order)
        ftl_erase(self, die, log.place.block, sink);
    *data = merged;
    return true;
}

static bool program_at(ftl *self, uint32_t die, frontier *target, uint32_t index, uint64_t unit,
                       flash_sink *sink) {
    uint64_t slot = layout_first_slot(&self->layout, die, target->block) + index;
    target->slots_used = index + 1;
    ftl_emit(self, FLASH_PROGRAM, slot, 1, false, sink);
    return ftl_record_place(self, unit, NO_SLOT, slot);
}

static bool write_unit(ftl *self, uint32_t die, uint64_t unit, flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    division place = divide(layout_home_of(&self->layout, unit).rank, self->layout.slots_per_block);
    bool keeps_order = self->config.mapping == MAPPING_BLOCK;
    log_block log = {.place.block = NO_BLOCK};
    for (uint32_t index = tables->log_count; index-- && log.place.block == NO_BLOCK;)
        if (tables->log_blocks[index].logical_block == place.quotient)
            log = take_log_block(tables, index);
    uint32_t last_usable = keeps_order ? place.remainder : self->layout.slots_per_block.value - 1;
    if (log.place.block != NO_BLOCK && log.place.slots_used > last_usable) {
        if (!merge(self, die, log, sink))
            return false;
        log.place.block = NO_BLOCK;
    }
    if (log.place.block == NO_BLOCK) {
        frontier *data = &tables->data_blocks[place.quotient];
        if (data->block == NO_BLOCK)
            data->block = ftl_take_free_block(self, tables);
        if (place.remainder >= data->slots_used)
            return program_at(self, die, data, place.remainder, unit, sink);
        if (tables->log_count == self->config.log_blocks &&
            !merge(self, die, take_log_block(tables, 0), sink))
            return false;
        log = (log_block){.place.block = ftl_take_free_block(self, tables),
                          .logical_block = place.quotient,
                          .in_order = true};
    }
    if (keeps_order && !copy_units(self, die, place.quotient, &log.place, place.remainder, sink))
        return false;
    uint32_t index = keeps_order ? place.remainder : log.place.slots_used;
    log.in_order &= index == place.remainder;
    bool ok = program_at(self, die, &log.place, index, unit, sink);
    tables->log_blocks[tables->log_count++] = log;
    return ok;
}

static bool write_batch(ftl *self, uint32_t die, const unit_batch *batch, flash_sink *sink) {
    for (uint32_t index = 0; index < batch->count; index++)
        if (!write_unit(self, die, batch->units[index], sink))
            return false;
    return true;
}

const mapping_ops LOG_BLOCK_MAPPING = {.start_die = start_die, .write = write_batch};
