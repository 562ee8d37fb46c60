/* Appending to the open blocks of a page-mapped die. */
#pragma once

#include "device_models/csrc/flash/ftl/accounts.h"

/* Gives a stream that has no open block an erased one. */
bool open_block(ftl *self, uint32_t die, uint32_t stream);

static inline bool ensure_open(ftl *self, uint32_t die, uint32_t stream) {
    return self->dies[die].open[stream].block != NO_BLOCK || open_block(self, die, stream);
}

/* One program reaches no further than the end of its gang. */
static inline uint32_t room_in_batch(const ftl *self, const frontier *open) {
    return self->layout.units_per_batch.value -
           divide(open->slots_used, self->layout.units_per_batch).remainder;
}

static inline uint32_t padding_after(const ftl *self, uint32_t count) {
    return -count & (self->layout.units_per_row.value - 1);
}

static inline bool append_unit(ftl *self, uint32_t die, const frontier *open, uint32_t column, uint64_t unit,
                               uint64_t from_slot) {
    die_tables *tables = &self->dies[die];
    uint32_t index = open->slots_used + column;
    set_owner(self, tables->owners[open->block], index, unit);
    tables->pool.valid[open->block]++;
    return ftl_record_place(self, unit, from_slot,
                            layout_first_slot(&self->layout, die, open->block) + index);
}

/* Emits the program of the units that were appended, and seals the block if it is full. */
static inline void finish_batch(ftl *self, uint32_t die, uint32_t stream, uint32_t count, bool collecting,
                                flash_sink *sink) {
    const flash_layout *layout = &self->layout;
    frontier *open = &self->dies[die].open[stream];
    uint32_t padding = padding_after(self, count);
    ftl_emit(self, FLASH_PROGRAM, layout_first_slot(layout, die, open->block) + open->slots_used, count,
             collecting, sink);
    if (sink && !collecting)
        sink->counters->padding_bytes += (uint64_t)padding << layout->unit_shift;
    open->slots_used += count + padding;
    if (open->slots_used ==
        (stream == layout_slc_stream(layout) ? layout->slots_per_slc_block : layout->slots_per_block.value)) {
        pool_seal(&self->dies[die].pool, open->block);
        open->block = NO_BLOCK;
    }
}
