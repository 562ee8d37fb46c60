/*
 * Page mapping. Each die is a log for each stream: batches are appended to an open block, and when only the
 * reserve of erased blocks is left, a victim's valid data is copied out and the victim is erased.
 *
 * Collection cannot run out of space, for two reasons. The host leaves the reserve alone, which has a block
 * for each stream that one victim's data can go to. And the layout bounds a die's data so that some block
 * always frees more than those streams can pad.
 *
 * Paced collection lets the host write meanwhile, in proportion to the space that the victim will free, but
 * never into room that the victim's data still needs (pacing.h). With `gc_every_bytes`, the dies put off what
 * they owe until the drive has taken that much, and so all collect at once.
 *
 * Folding a full SLC cache is paced likewise, by `fold_ratio`.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/ftl/frontiers.h"
#include "device_models/csrc/flash/ftl/pacing.h"
#include "device_models/csrc/flash/ftl/relocation.h"
#include "device_models/csrc/flash/ftl/routing.h"
#include "device_models/csrc/flash/ftl/starting_state.h"
#include "device_models/csrc/flash/ftl/victims.h"

static bool invalidate(ftl *self, uint64_t slot) {
    slot_place place = layout_place_of(&self->layout, slot);
    die_tables *tables = ftl_die(self, place.die);
    if (!tables)
        return false;
    pool_invalidate(&tables->pool, place.block);
    tables->valid_units--;
    if (UNLIKELY(tables->streaks))
        note_loss(tables, place.block);
    if (tables->owners[place.block])
        set_owner(self, tables->owners[place.block], place.index, NO_UNIT);
    return true;
}

static bool begin_victim(ftl *self, uint32_t die, uint32_t victim) {
    die_tables *tables = &self->dies[die];
    pool_withdraw(&tables->pool, victim);
    tables->victim = victim;
    tables->victim_slots_seen = 0;
    uint32_t valid = pool_valid_slots(&tables->pool, victim);
    tables->moves_per_write =
        (double)valid / MAX(self->layout.slots_per_block.value - valid, self->layout.units_per_row.value);
    tables->moves_owed = self->layout.move_streams ? MIN(tables->moves_owed, valid) : 0;
    tables->moves_deferred = 0;
    if (self->reclaim)
        reclaim_unit_on_victim(self, die);
    if (!tables->pool.is_slc[victim])
        policy_on_collect(self, die);
    return !valid ||
           ((tables->owners[victim] || list_starting_owners(self, die, victim)) && plan_moves(self, die));
}

static room_status collect_one_step(ftl *self, uint32_t die, flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    if (UNLIKELY(self->error->kind != ERROR_NONE))
        return ROOM_FAILED;
    if (pool_valid_slots(&tables->pool, tables->victim))
        return move_one_batch(self, die, sink) ? ROOM_COLLECTING : ROOM_FAILED;
    ftl_erase(self, die, tables->victim, sink);
    tables->victim = NO_BLOCK;
    return ROOM_COLLECTING;
}

/* Wear levelling may free nothing, so it chooses at most every other victim. */
static uint32_t next_victim(ftl *self, uint32_t die, flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    bool may_level = sink && self->config.wear_levelling == LEVELLING_STATIC && !tables->levelled_last;
    uint32_t victim = may_level ? victim_for_wear(self, die) : NO_BLOCK;
    tables->levelled_last = victim != NO_BLOCK;
    if (victim == NO_BLOCK)
        return victim_by_policy(self, die);
    sink->counters->wear_moves++;
    return victim;
}

static bool has_blocks_for_slc(const ftl *self, const die_tables *tables) {
    return tables->pool.free_count > self->layout.reserved_blocks + 1;
}

/* Where a write of this stream goes. Writes that set up the starting state skip the SLC cache. */
static uint32_t stream_or_slc(const ftl *self, const die_tables *tables, uint32_t stream,
                              const flash_sink *sink) {
    if (!sink || !self->layout.slc_blocks_per_die)
        return stream;
    /* While a block is being folded, the host needs another. */
    uint32_t most_blocks = self->layout.slc_blocks_per_die + (tables->slc == SLC_FOLDING ? 2 : 0);
    uint32_t slc = layout_slc_stream(&self->layout);
    bool can_open =
        tables->slc_blocks < most_blocks && has_blocks_for_slc(self, tables) && tables->slc != SLC_BYPASSED;
    return can_open || tables->open[slc].block != NO_BLOCK ? slc : stream;
}

/* Where moved data shares the host's block, what is left of the victim must still fit in that. */
static bool leaves_room_for_victim(const ftl *self, const die_tables *tables) {
    const frontier *open = &tables->open[0];
    return self->layout.move_streams || tables->victim == NO_BLOCK ||
           pool_valid_slots(&tables->pool, tables->victim) <=
               self->layout.slots_per_block.value - open->slots_used - room_in_batch(self, open);
}

static bool is_collections_turn(const ftl *self, const die_tables *tables) {
    if (tables->victim == NO_BLOCK)
        return has_victim(self, &tables->pool);
    return !pool_valid_slots(&tables->pool, tables->victim) || tables->moves_owed > 0;
}

static bool host_goes_next(ftl *self, uint32_t die, uint32_t stream, const flash_sink *sink) {
    const die_tables *tables = &self->dies[die];
    if (sink && stream < self->layout.write_streams && is_being_paced(self, tables, stream))
        return leaves_room_for_victim(self, tables) &&
               !policy_should_collect(self, die, false, is_collections_turn(self, tables));
    return tables->pool.free_count >=
               self->layout.reserved_blocks + (tables->open[stream].block == NO_BLOCK) &&
           !policy_should_collect(self, die, false, false);
}

/* Each die does the mean of what they owe, so that they finish together. */
static void begin_burst(ftl *self) {
    die_tables *end = self->dies + self->layout.dies;
    double mean_moves = 0;
    for (const die_tables *tables = self->dies; tables < end; tables++)
        mean_moves += (tables->moves_owed + tables->moves_deferred) / self->layout.dies;
    for (die_tables *tables = self->dies; tables < end; tables++) {
        tables->moves_deferred += tables->moves_owed - mean_moves;
        tables->moves_owed = mean_moves;
        tables->is_in_burst = true;
    }
    self->dies_in_burst = self->layout.dies;
    self->bytes_since_burst = 0;
    self->turns_of_burst++;
}

room_status ftl_burst_step(ftl *self, uint32_t die, flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    if (tables->started && tables->moves_owed > 0 && tables->victim != NO_BLOCK &&
        policy_should_collect(self, die, false, true))
        return collect_one_step(self, die, sink);
    bool held_writes = ftl_holds_writes(self);
    tables->is_in_burst = false;
    self->dies_in_burst--;
    self->turns_of_burst += held_writes && !ftl_holds_writes(self);
    return ROOM_READY;
}

/* Does a step of the folding that must come before the host's next write. ROOM_READY if none must. */
static room_status fold_under_load(ftl *self, uint32_t die, flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    bool is_full = tables->slc == SLC_FILLING &&
                   tables->open[layout_slc_stream(&self->layout)].block == NO_BLOCK &&
                   tables->slc_blocks >= self->layout.slc_blocks_per_die;
    if ((!is_full && tables->folds_owed <= 0) || !has_blocks_for_slc(self, tables))
        return ROOM_READY;
    if (tables->victim == NO_BLOCK) {
        uint32_t oldest = victim_in_slc_cache(self, die);
        if (oldest == NO_BLOCK) {
            tables->slc = SLC_BYPASSED;
            tables->folds_owed = 0;
            return ROOM_READY;
        }
        /* A block that the host has overwritten only needs erasing, and then the cache is no longer full. */
        if (pool_valid_slots(&tables->pool, oldest))
            tables->slc = SLC_FOLDING;
        if (!begin_victim(self, die, oldest))
            return ROOM_FAILED;
    }
    uint32_t seen = tables->victim_slots_seen;
    room_status status = collect_one_step(self, die, sink);
    uint32_t slc_slots = self->layout.slots_per_slc_block;
    /* Sorting looks on past the end of the SLC slots. */
    bool is_at_end = tables->victim == NO_BLOCK ||
                     (tables->move_stream == SORTED_MOVES && tables->victim_slots_seen > slc_slots);
    uint32_t done = is_at_end ? slc_slots : tables->victim_slots_seen;
    if (tables->slc == SLC_FOLDING && done > seen)
        tables->folds_owed -= done - seen;
    return status;
}

static room_status make_room(ftl *self, uint32_t die, uint32_t stream, uint32_t *room_units,
                             flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    if (sink && self->config.fold_ratio > 0 && self->layout.slc_blocks_per_die) {
        room_status folding = fold_under_load(self, die, sink);
        if (folding != ROOM_READY)
            return folding;
    }
    stream = stream_or_slc(self, tables, stream, sink);
    if (host_goes_next(self, die, stream, sink)) {
        if (!ensure_open(self, die, stream))
            return ROOM_FAILED;
        *room_units = room_in_batch(self, &tables->open[stream]);
        return ROOM_READY;
    }
    if (tables->victim == NO_BLOCK) {
        uint32_t victim = next_victim(self, die, sink);
        if (victim == NO_BLOCK)
            FAIL(self->error, ERROR_SYSTEM,
                 "garbage collection found no victim; please report this as a bug");
        if (victim == NO_BLOCK || !begin_victim(self, die, victim))
            return ROOM_FAILED;
    }
    return collect_one_step(self, die, sink);
}

static bool tag_batch(ftl *self, die_tables *tables, const frontier *open, const unit_batch *batch,
                      bool is_counted) {
    for (uint32_t column = 0; column < batch->count; column++) {
        slot_tag tag = {batch->writers ? batch->writers[column] : 0, (uint8_t)batch->stream};
        uint32_t slots = 1 + (column + 1 == batch->count ? padding_after(self, batch->count) : 0);
        if (self->accounts && is_counted)
            add_to_accounts(self, batch->units[column], tag.writer, (write_account){.written_units = slots});
        if (!set_tag(self, tables, open->block, open->slots_used + column, tag))
            return false;
    }
    return true;
}

/* Looks all the units up before it changes any, so that their cache misses overlap. */
static bool replace_units(ftl *self, uint32_t die, const frontier *open, const unit_batch *batch) {
    const uint64_t *units = batch->units;
    uint64_t *old_slots = self->batch_slots;
    const uint32_t count = batch->count;
    for (uint32_t column = 0; column < count; column++) {
        old_slots[column] = ftl_slot_of(self, units[column]);
        if (count > 1 && old_slots[column] != NO_SLOT)
            ftl_prefetch_overwrite(self, old_slots[column]);
    }
    for (uint32_t column = 0; column < count; column++) {
        /* A batch may hold a unit twice. */
        uint64_t entry = column ? unit_map_get(&self->map, units[column]) : 0;
        uint64_t old_slot = entry ? slot_of_entry(entry) : old_slots[column];
        if ((old_slot != NO_SLOT && !invalidate(self, old_slot)) ||
            !append_unit(self, die, open, column, units[column], NO_SLOT))
            return false;
    }
    return true;
}

static bool write_batch(ftl *self, uint32_t die, const unit_batch *batch, flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    const uint32_t count = batch->count;
    uint32_t stream = stream_or_slc(self, tables, batch->stream, sink), block = tables->open[stream].block;
    if (!replace_units(self, die, &tables->open[stream], batch))
        return false;
    if (UNLIKELY(self->keeps_tags || self->accounts) &&
        !tag_batch(self, tables, &tables->open[stream], batch, sink != NULL))
        return false;
    tables->valid_units += count;
    uint64_t slots = round_up(count, self->layout.units_per_row.value);
    if (is_being_paced(self, tables, batch->stream)) {
        *(self->config.gc_every_bytes ? &tables->moves_deferred : &tables->moves_owed) +=
            moves_for_each_write(self, tables) * (double)slots;
        self->bytes_since_burst += slots << self->layout.unit_shift;
    }
    if (self->config.gc_every_bytes && self->bytes_since_burst >= self->config.gc_every_bytes)
        begin_burst(self);
    if (tables->slc == SLC_FOLDING)
        tables->folds_owed += self->config.fold_ratio * (double)slots;
    finish_batch(self, die, stream, count, false, sink);
    if (UNLIKELY(self->reclaim))
        reclaim_unit_on_write(self, die, stream, block);
    return true;
}

uint32_t ftl_idle_gc_threshold(const ftl *self, uint32_t valid_units) {
    double spare_blocks =
        self->layout.blocks_per_die - (double)valid_units / self->layout.slots_per_block.value;
    uint32_t by_share =
        (uint32_t)(self->config.idle_free_share * MAX(spare_blocks - self->layout.reserved_blocks - 1, 0));
    return MAX(self->config.idle_free_blocks, by_share);
}

static bool wants_free_blocks(const ftl *self, const die_tables *tables) {
    /* The SLC cache's open block comes back erased. Were it missed, a first write would make every die
     * collect. */
    uint32_t in_hand =
        tables->pool.free_count + (tables->open[layout_slc_stream(&self->layout)].block != NO_BLOCK);
    return in_hand <= ftl_idle_gc_threshold(self, tables->valid_units);
}

room_status ftl_idle_gc_step(ftl *self, uint32_t die, flash_sink *sink) {
    /* A die that has not been started is like the aged die, or else has all its spare blocks erased. */
    if (!self->dies[die].started && !policy_hooks(self)->should_collect &&
        !(self->aged_die && wants_free_blocks(self, self->aged_die->dies)))
        return ROOM_READY;
    die_tables *tables = ftl_die(self, die);
    if (!tables)
        return ROOM_FAILED;
    tables->slc = SLC_FILLING;
    tables->folds_owed = 0;
    if (tables->victim != NO_BLOCK && !ftl_is_folding(self, die) &&
        !policy_should_collect(self, die, true, true))
        return ROOM_READY;
    if (tables->victim == NO_BLOCK) {
        uint32_t victim = victim_in_slc_cache(self, die);
        if (victim == NO_BLOCK && policy_should_collect(self, die, true, wants_free_blocks(self, tables)))
            victim = victim_by_policy(self, die);
        if (victim == NO_BLOCK)
            return self->error->kind == ERROR_NONE ? ROOM_READY : ROOM_FAILED;
        if (!begin_victim(self, die, victim))
            return ROOM_FAILED;
    }
    return collect_one_step(self, die, sink);
}

bool ftl_regain_headroom(ftl *self, uint32_t die) {
    die_tables *tables = &self->dies[die];
    while (self->config.gc_paced && self->layout.move_streams && headroom_shortfall(self, tables) > 0) {
        uint32_t victim = tables->victim == NO_BLOCK ? victim_by_policy(self, die) : NO_BLOCK;
        if (tables->victim == NO_BLOCK && victim == NO_BLOCK)
            break;
        if ((victim != NO_BLOCK && !begin_victim(self, die, victim)) ||
            collect_one_step(self, die, NULL) == ROOM_FAILED)
            return false;
    }
    tables->moves_owed = tables->moves_deferred = 0;
    return self->error->kind == ERROR_NONE;
}

bool ftl_finish_victim(ftl *self, uint32_t die) {
    while (self->dies[die].victim != NO_BLOCK)
        if (collect_one_step(self, die, NULL) == ROOM_FAILED)
            return false;
    return true;
}

const mapping_ops PAGE_MAPPING = {start_page_mapped_die, write_batch, make_room, invalidate};
