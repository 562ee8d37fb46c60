#include "device_models/csrc/flash/ftl/ftl.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/ftl/policy_calls.h"
#include "device_models/csrc/flash/ftl/reclaim_units.h"
#include "device_models/csrc/flash/namespaces.h"

#include <stdlib.h>
#include <string.h>

static bool start_in_place(ftl *self, uint32_t die) {
    (void)self;
    (void)die;
    return true;
}

static bool write_in_place(ftl *self, uint32_t die, const unit_batch *batch, flash_sink *sink) {
    const uint64_t *units = batch->units;
    for (uint32_t index = 0; index < batch->count; index++) {
        uint64_t slot =
            layout_first_slot(&self->layout, die, 0) + layout_home_of(&self->layout, units[index]).rank;
        if (ftl_slot_of(self, units[index]) != slot && !ftl_record_place(self, units[index], NO_SLOT, slot))
            return false;
        ftl_emit(self, FLASH_PROGRAM, slot, 1, false, sink);
    }
    return true;
}

ftl *ftl_open(const flash_layout *layout, const ftl_config *config, const flash_start *start,
              error_report *error) {
    static const mapping_ops in_place = {.start_die = start_in_place, .write = write_in_place};
    static const mapping_ops *const mappings[] = {[MAPPING_PAGE] = &PAGE_MAPPING,
                                                  [MAPPING_BLOCK] = &LOG_BLOCK_MAPPING,
                                                  [MAPPING_HYBRID] = &LOG_BLOCK_MAPPING,
                                                  [MAPPING_IN_PLACE] = &in_place};
    ftl *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self =
        (ftl){.layout = *layout,
              .config = *config,
              .mapping = mappings[config->mapping],
              .dies = allocate(layout->dies, sizeof(die_tables), error),
              .batch = allocate(layout->units_per_batch.value, sizeof(uint64_t), error),
              .batch_slots = allocate(layout->units_per_batch.value, sizeof(uint64_t), error),
              .batch_writers = allocate(layout->units_per_batch.value, sizeof(uint8_t), error),
              .keeps_tags = config->streams > 1 || (layout->write_streams > 1 && layout->slc_blocks_per_die),
              .most_table_bytes = start->most_table_bytes,
              .error = error};
    if (config->mapping == MAPPING_BLOCK)
        self->config.log_blocks = 1;
    for (uint32_t die = 0; self->dies && layout->set_count > 1 && die < layout->dies; die++)
        self->dies[die].set = layout_member_of(layout, die).set;
    if (config->streams > 1 || layout->namespace_count)
        self->accounts = allocate(1, sizeof *self->accounts, error);
    if (config->reclaim_unit_dies)
        self->reclaim = reclaim_units_open(layout, config->reclaim_unit_dies, error);
    if (error->kind == ERROR_NONE &&
        unit_map_init(&self->map, layout_units(layout), entry_for(layout_slots(layout)), error) &&
        policy_start(self, start))
        return self;
    ftl_close(self);
    return NULL;
}

void ftl_close(ftl *self) {
    if (!self)
        return;
    for (uint32_t die = 0; self->dies && die < self->layout.dies; die++) {
        die_tables *tables = &self->dies[die];
        for (uint32_t block = 0; tables->owners && block < self->layout.blocks_per_die; block++)
            free(tables->owners[block]);
        for (uint32_t block = 0; tables->tags && block < self->layout.blocks_per_die; block++)
            free(tables->tags[block]);
        free(tables->owners);
        free(tables->tags);
        free(tables->open);
        free(tables->streaks);
        free(tables->staged);
        free(tables->data_blocks);
        free(tables->log_blocks);
        pool_free(&tables->pool);
    }
    ftl_close(self->aged_die);
    scatter_close(self->scatter);
    unit_map_free(&self->map);
    free(self->rank_shifts);
    free(self->dies);
    free(self->batch);
    free(self->batch_slots);
    free(self->ranks);
    free(self->batch_writers);
    free(self->accounts);
    free(self->heirs);
    reclaim_units_close(self->reclaim);
    policy_free(&self->policy);
    free(self);
}

bool ftl_check_memory(const ftl *self, uint64_t table_bytes) {
    return !self->most_table_bytes || table_bytes <= self->most_table_bytes ||
           FAIL_INPUT(self->error,
                      "the drive's tables need at least %.0f MiB of memory, and %.0f MiB is free; raise "
                      "ftl.mapping_unit, lower geometry.blocks, or write less",
                      (double)table_bytes / 0x1p20, (double)self->most_table_bytes / 0x1p20);
}

uint64_t ftl_full_table_bytes(const ftl *self) {
    uint64_t tables = self->config.mapping == MAPPING_IN_PLACE ? 0
                      : self->config.mapping == MAPPING_PAGE   ? 2
                                                               : 1;
    return tables * layout_units(&self->layout) * number_bytes(self->map.is_wide);
}

bool ftl_clear_owners(ftl *self, uint32_t die, uint32_t block) {
    size_t size_bytes = self->layout.slots_per_block.value * number_bytes(self->map.is_wide);
    void **owners = &self->dies[die].owners[block];
    if (*owners)
        return memset(*owners, 0, size_bytes);
    self->owners_bytes += size_bytes;
    /* A hash table needs twice its size more when it grows. */
    uint64_t map_bytes =
        unit_map_bytes(&self->map) + 4 * self->map.cell_count * number_bytes(self->map.is_wide);
    if (ftl_check_memory(self, self->owners_bytes + map_bytes))
        *owners = allocate(1, size_bytes, self->error);
    return *owners;
}

bool ftl_start_die(ftl *self, uint32_t die) {
    /* A failure may have left the die half set up. */
    self->dies[die].started = self->error->kind == ERROR_NONE && self->mapping->start_die(self, die);
    return self->dies[die].started;
}

room_status ftl_make_room(ftl *self, uint32_t die, uint32_t stream, uint32_t *room_units, flash_sink *sink) {
    /* A failure may have left an open block without its owners. */
    if (!ftl_die(self, die) || UNLIKELY(self->error->kind != ERROR_NONE))
        return ROOM_FAILED;
    *room_units = self->layout.units_per_batch.value;
    return self->mapping->make_room ? self->mapping->make_room(self, die, stream, room_units, sink)
                                    : ROOM_READY;
}

bool ftl_write(ftl *self, uint32_t die, const unit_batch *batch, flash_sink *sink) {
    return self->mapping->write(self, die, batch, sink);
}

bool ftl_collect_for_room(ftl *self, uint32_t die, uint32_t stream, uint32_t *room_units, flash_sink *sink) {
    room_status room = ROOM_COLLECTING;
    while (room == ROOM_COLLECTING)
        room = ftl_make_room(self, die, stream, room_units, sink);
    return room == ROOM_READY;
}

bool ftl_write_row_at_once(ftl *self, uint32_t die, const uint64_t *units, uint32_t count) {
    uint32_t room_units = 0;
    return ftl_collect_for_room(self, die, 0, &room_units, NULL) &&
           ftl_write(self, die, &(unit_batch){.units = units, .count = count}, NULL);
}

static bool discard_in_span(ftl *self, uint64_t first_unit, uint64_t end_unit) {
    uint16_t *span = &self->map.spans[first_unit >> SPAN_BITS];
    bool whole = end_unit - first_unit == SPAN_UNITS;
    if (*span == SPAN_VOID || (!*span && first_unit >= layout_end_of_starting_units(&self->layout)))
        return true;
    for (uint64_t unit = first_unit; unit < end_unit; unit++) {
        uint64_t slot = ftl_slot_of(self, unit);
        if (slot == NO_SLOT)
            continue;
        if (self->mapping->invalidate && !self->mapping->invalidate(self, slot))
            return false;
        if ((!whole || unit_map_get(&self->map, unit)) &&
            !unit_map_set(&self->map, unit, entry_for(NO_SLOT), self->error))
            return false;
    }
    *span |= whole ? SPAN_VOID : 0;
    return true;
}

bool ftl_discard(ftl *self, uint64_t first_unit, uint64_t end_unit) {
    while (first_unit < end_unit) {
        uint64_t span_end = MIN(end_unit, (first_unit | (SPAN_UNITS - 1)) + 1);
        if (!discard_in_span(self, first_unit, span_end))
            return false;
        first_unit = span_end;
    }
    return true;
}

void ftl_emit_pages(const ftl *self, flash_action action, uint64_t slot, uint32_t count, bool collecting,
                    flash_sink *sink) {
    const flash_layout *layout = &self->layout;
    uint64_t page = layout_page_of(layout, slot, 0), size_bytes = (uint64_t)count << layout->unit_shift;
    for (uint64_t sent_bytes = 0; sent_bytes < size_bytes; sent_bytes += layout->page_bytes)
        sink->emit(sink, action, page++, (uint32_t)MIN(layout->page_bytes, size_bytes - sent_bytes),
                   collecting);
}

void ftl_erase(ftl *self, uint32_t die, uint32_t block, flash_sink *sink) {
    block_pool *pool = &self->dies[die].pool;
    if (sink && sink->emit)
        sink->emit(sink, FLASH_ERASE,
                   layout_page_of(&self->layout, layout_first_slot(&self->layout, die, block), 0), 0, true);
    pool->erases[block] += sink != NULL;
    self->dies[die].slc_blocks -= pool->is_slc[block];
    pool->is_slc[block] = false;
    pool_add_free(pool, block);
}

bool ftl_page_is_slc(const ftl *self, uint32_t die, uint64_t page) {
    const die_tables *tables = &self->dies[die];
    return tables->slc_blocks &&
           tables->pool.is_slc[page / self->layout.pages_per_block % self->layout.blocks_per_die];
}

void ftl_read_wear(const ftl *self, wear_summary *wear) {
    const flash_layout *layout = &self->layout;
    *wear = (wear_summary){.blocks = (uint64_t)layout->dies * layout->blocks_per_die * layout->pages_per_gang,
                           .least_erases = UINT32_MAX};
    for (uint32_t die = 0; die < layout->dies; die++) {
        const uint32_t *erases = self->dies[die].pool.erases;
        for (uint32_t block = 0; erases && block < layout->blocks_per_die; block++) {
            wear->total_erases += (uint64_t)erases[block] * layout->pages_per_gang;
            wear->least_erases = MIN(wear->least_erases, erases[block]);
            wear->most_erases = MAX(wear->most_erases, erases[block]);
        }
        wear->least_erases = erases ? wear->least_erases : 0;
    }
}

void ftl_forget_wear(ftl *self) {
    for (die_tables *tables = self->dies; tables < self->dies + self->layout.dies; tables++)
        if (tables->pool.erases)
            memset(tables->pool.erases, 0, tables->pool.blocks * sizeof *tables->pool.erases);
}

void ftl_forget_counts(ftl *self) {
    memset(self->policy.counters, 0, sizeof self->policy.counters);
    if (self->accounts)
        *self->accounts = (write_accounts){0};
}
