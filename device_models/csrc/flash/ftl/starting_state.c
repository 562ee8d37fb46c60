#include "device_models/csrc/flash/ftl/starting_state.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/ftl/pacing.h"
#include "device_models/csrc/flash/namespaces.h"
#include "device_models/csrc/flash/zoned/zone_map.h"

#include <stdlib.h>
#include <string.h>

/* Random writes under dynamic placement leave a unit on any die, so each rank has the dies of a set rotated.
 */
static uint32_t rotated_die(const ftl *self, unit_home home, bool backwards) {
    const flash_layout *layout = &self->layout;
    if (!self->aged_die || self->config.placement != PLACEMENT_DYNAMIC)
        return home.die;
    bool is_divided = UNLIKELY(layout->set_count > 1);
    set_member member = is_divided ? layout_member_of(layout, home.die) : (set_member){0, home.die};
    uint32_t dies = layout->sets[member.set].dies,
             shift = (uint32_t)((mix_bits(home.rank) >> 32) * dies >> 32);
    member.index = rotate(member.index, backwards ? dies - shift : shift, dies);
    return is_divided ? layout_die_in_set(layout, member) : member.index;
}

uint64_t ftl_starting_slot(const ftl *self, uint64_t unit) {
    const flash_layout *layout = &self->layout;
    if (unit >= layout_end_of_starting_units(layout))
        return self->zones ? zone_map_slot_of(self, unit) : NO_SLOT;
    if (self->scatter)
        return scatter_slot_of(self->scatter, (uint32_t)unit);
    unit_home home = layout_home_of(layout, unit);
    uint32_t index = home.rank;
    if (UNLIKELY(index >= layout->starting_units_per_die))
        return NO_SLOT;
    home.die = rotated_die(self, home, false);
    if (self->aged_die)
        index = (uint32_t)ftl_slot_of(
            self->aged_die, rotate(index, self->rank_shifts[home.die], layout->starting_units_per_die));
    return (uint64_t)home.die * layout->slots_per_die.value + index;
}

bool add_aged_die(ftl *self, const flash_start *start) {
    flash_layout one_die = layout_of_one_die(&self->layout);
    ftl_config config = self->config;
    config.streams = 1;
    config.reclaim_unit_dies = 0;
    flash_start of_one_die = *start;
    if (!self->policy.chosen.may_copy_dies)
        of_one_die.plugin = (policy_plugin){0};
    self->aged_die = ftl_open(&one_die, &config, &of_one_die, self->error);
    if (self->aged_die)
        self->aged_die->is_aged_die = true;
    self->rank_shifts = allocate(self->layout.dies, sizeof *self->rank_shifts, self->error);
    return self->aged_die && self->rank_shifts;
}

static void fill_in_order(die_tables *tables, uint32_t units, uint32_t slots_per_block) {
    for (uint32_t block = 0; block < tables->pool.blocks; block++) {
        uint32_t valid = MIN(units, slots_per_block);
        units -= valid;
        tables->pool.valid[block] += valid;
        if (valid == slots_per_block)
            pool_seal(&tables->pool, block);
        else if (valid)
            tables->open[0] = (frontier){block, valid};
        else
            pool_add_free(&tables->pool, block);
    }
}

/* How many of the open block's free rows a die has already used. Large dies get evenly spaced numbers. */
static uint32_t rows_into_cycle(const ftl *self, uint32_t die, uint32_t free_rows) {
    if (!self->aged_die->scatter)
        return self->rank_shifts[die] % free_rows;
    return (uint32_t)(((uint64_t)die * free_rows + self->rank_shifts[0] % free_rows) / self->layout.dies);
}

/* Dies that all began a collection at the same moment would give a false burst of latency. */
static uint32_t starting_slots_used(const ftl *self, uint32_t die, uint32_t stream) {
    const die_tables *aged = &self->aged_die->dies[0];
    uint32_t used = aged->open[stream].slots_used, per_row = self->layout.units_per_row.value;
    uint32_t free_rows = (self->layout.slots_per_block.value - used) / per_row;
    /* A host that fills whole reclaim units relies on their size. */
    if (self->reclaim)
        return pool_valid_slots(&aged->pool, aged->open[stream].block) ? used : 0;
    if (!self->config.gc_paced ||
        (self->layout.move_streams
             ? headroom_shortfall(self->aged_die, aged) <= -(int64_t)self->layout.slots_per_block.value
             : aged->pool.free_count > 1))
        return used + rows_into_cycle(self, die, free_rows) * per_row;
    /* Without idle time, a die with paced GC is always collecting, so it starts with no room to spare. */
    return self->layout.move_streams ? used : used + (free_rows - 1) * per_row;
}

static void copy_aged_die(const ftl *self, uint32_t die) {
    const die_tables *aged = &self->aged_die->dies[0];
    die_tables *tables = &self->dies[die];
    for (uint32_t block = 0; block < tables->pool.blocks; block++) {
        tables->pool.valid[block] += pool_valid_slots(&aged->pool, block);
        if (pool_is_sealed(&aged->pool, block))
            pool_seal(&tables->pool, block);
        tables->pool.sealed_at[block] = aged->pool.sealed_at[block];
        tables->pool.streams[block] = aged->pool.streams[block];
    }
    tables->pool.seals = aged->pool.seals;
    for (uint32_t turn = 0; turn < aged->pool.free_count; turn++)
        pool_add_free(&tables->pool, pool_free_block(&aged->pool, turn));
    memcpy(tables->open, aged->open, (layout_slc_stream(&self->layout) + 1) * sizeof *tables->open);
    for (uint32_t stream = 0; stream < self->layout.write_streams; stream++) {
        frontier *open = &tables->open[stream];
        if (open->block != NO_BLOCK) {
            open->slots_used = starting_slots_used(self, die, stream);
            tables->pool.sealed_at[open->block] = tables->pool.seals;
        }
    }
}

bool start_page_mapped_die(ftl *self, uint32_t die) {
    const flash_layout *layout = &self->layout;
    die_tables *tables = &self->dies[die];
    tables->owners = allocate(layout->blocks_per_die, sizeof *tables->owners, self->error);
    uint32_t frontiers = layout_slc_stream(layout) + 1;
    tables->open = allocate(frontiers, sizeof *tables->open, self->error);
    tables->tags =
        self->keeps_tags ? allocate(layout->blocks_per_die, sizeof(slot_tag *), self->error) : NULL;
    if (layout->write_streams > 1)
        tables->streaks = allocate(frontiers, sizeof *tables->streaks, self->error);
    if (!tables->owners || !tables->open || self->error->kind != ERROR_NONE ||
        !pool_init(&tables->pool, layout->blocks_per_die, self->error))
        return false;
    tables->victim = NO_BLOCK;
    tables->valid_units = layout->starting_units_per_die;
    for (uint32_t stream = 0; stream < frontiers; stream++)
        tables->open[stream].block = NO_BLOCK;
    if (self->aged_die) {
        copy_aged_die(self, die);
    } else if (self->scatter) {
        /* Ageing, or the saved drive, goes on to say which blocks are sealed, open and free. */
        for (uint32_t block = 0; block < layout->blocks_per_die; block++)
            tables->pool.valid[block] += scatter_units_in(self->scatter, block);
    } else {
        fill_in_order(tables, layout->starting_units_per_die, layout->slots_per_block.value);
    }
    for (const frontier *open = tables->open; open < tables->open + frontiers; open++)
        if (open->block != NO_BLOCK && !list_starting_owners(self, die, open->block))
            return false;
    return true;
}

/* Writes the rank that each slot of a block held at the start, or NO_RANK, before any die's rotation. */
static void list_starting_ranks(const ftl *self, uint32_t block, uint32_t *ranks) {
    const ftl *aged = self->aged_die, *pattern = aged ? aged : self;
    uint32_t slots = self->layout.slots_per_block.value;
    if (aged && aged->dies[0].owners[block]) {
        for (uint32_t index = 0; index < slots; index++)
            ranks[index] = (uint32_t)owner_at(aged, aged->dies[0].owners[block], index);
        return;
    }
    if (pattern->scatter)
        scatter_list_ranks(pattern->scatter, block, ranks);
    else
        for (uint32_t index = 0, rank = block * slots; index < slots; index++, rank++)
            ranks[index] = rank < self->layout.starting_units_per_die ? rank : NO_RANK;
    bool is_changed = aged && (aged->map.cells_used || aged->map.dense_count || aged->map.flat);
    for (uint32_t index = 0; is_changed && index < slots; index++)
        if (ranks[index] != NO_RANK && !ftl_is_unchanged(aged, ranks[index]))
            ranks[index] = NO_RANK;
}

bool list_starting_owners(ftl *self, uint32_t die, uint32_t block) {
    uint32_t slots = self->layout.slots_per_block.value;
    if (!self->ranks)
        self->ranks = allocate(slots, sizeof *self->ranks, self->error);
    if (!self->ranks || !ftl_clear_owners(self, die, block))
        return false;
    void *owners = self->dies[die].owners[block];
    uint32_t units = self->layout.starting_units_per_die, shift = self->aged_die ? self->rank_shifts[die] : 0;
    list_starting_ranks(self, block, self->ranks);
    for (uint32_t index = 0; index < slots; index++) {
        if (self->ranks[index] == NO_RANK)
            continue;
        uint32_t rank = rotate(self->ranks[index], units - shift, units);
        uint32_t home_die = rotated_die(self, (unit_home){die, rank}, true);
        uint64_t unit = layout_unit_at(&self->layout, (unit_home){home_die, rank});
        set_owner(self, owners, index, unit);
        unit_map_prefetch(&self->map, unit);
    }
    for (uint32_t index = 0; index < slots; index++) {
        uint64_t unit = owner_at(self, owners, index);
        if (unit != NO_UNIT && !ftl_is_unchanged(self, unit))
            set_owner(self, owners, index, NO_UNIT);
    }
    return true;
}

/* Under dynamic placement, a unit's usual die may be too full for it. */
static bool preload_row(ftl *self, uint32_t die, const uint64_t *units, uint32_t count) {
    uint32_t set = self->dies[die].set;
    while (self->config.placement == PLACEMENT_DYNAMIC &&
           (self->dies[die].set != set || !ftl_can_take_more(self, die)))
        die = (die + 1) % self->layout.dies;
    return ftl_write_row_at_once(self, die, units, count);
}

bool preload_units(ftl *self, uint64_t first_unit, uint64_t count) {
    const flash_layout *layout = &self->layout;
    uint32_t per_row = layout->units_per_row.value;
    uint64_t *rows = allocate((size_t)layout->dies * per_row, sizeof *rows, self->error);
    uint32_t *gathered = allocate(layout->dies, sizeof *gathered, self->error);
    bool ok = rows && gathered;
    for (uint64_t unit = first_unit; ok && unit < first_unit + count; unit++) {
        /* On a filled drive, a unit that has not moved is already as if written in order. */
        if (!self->aged_die && ftl_is_unchanged(self, unit) && ftl_starting_slot(self, unit) != NO_SLOT)
            continue;
        if (self->preloads_only_gaps && ftl_slot_of(self, unit) != NO_SLOT)
            continue;
        uint32_t die = layout_home_of(layout, unit).die;
        uint64_t *row = rows + (size_t)die * per_row;
        row[gathered[die]++] = unit;
        if (gathered[die] == per_row) {
            ok = preload_row(self, die, row, per_row);
            gathered[die] = 0;
        }
    }
    for (uint32_t die = 0; ok && die < layout->dies; die++)
        ok = !gathered[die] || preload_row(self, die, rows + (size_t)die * per_row, gathered[die]);
    free(rows);
    free(gathered);
    return ok;
}
