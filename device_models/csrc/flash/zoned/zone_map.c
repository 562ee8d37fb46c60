#include "device_models/csrc/flash/zoned/zone_map.h"

uint32_t zone_map_die_of(const ftl *tables, uint64_t unit) {
    return layout_die_of_slot(&tables->layout, zone_map_place_of(tables, unit));
}

uint64_t zone_map_slot_of(const ftl *tables, uint64_t unit) {
    long_division zone = divide_long(unit, tables->zones->units_per_zone);
    return zone.remainder < tables->zones->stored_units[zone.quotient] ? zone_map_place_of(tables, unit)
                                                                       : NO_SLOT;
}

/* The pool only counts erases. */
static bool start_die(ftl *self, uint32_t die) {
    return pool_init(&self->dies[die].pool, self->layout.blocks_per_die, self->error);
}

static bool write_batch(ftl *self, uint32_t die, const unit_batch *batch, flash_sink *sink) {
    const flash_layout *layout = &self->layout;
    uint64_t slot = zone_map_place_of(self, batch->units[0]);
    slot_place place = layout_place_of(layout, slot);
    if (!place.index) {
        self->dies[die].pool.erases[place.block]++;
        sink->emit(sink, FLASH_ERASE, layout_page_of(layout, slot, 0), 0, false);
    }
    ftl_emit(self, FLASH_PROGRAM, slot, batch->count, false, sink);
    return true;
}

const mapping_ops ZONE_MAPPING = {.start_die = start_die, .write = write_batch};
