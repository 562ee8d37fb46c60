/*
 * A victim's data usually goes to one stream of its own die. Otherwise it is sorted as it is read: each unit
 * is staged for its stream, as in a controller's memory, until that stream has a program's worth. So the
 * victim is still read once, and each stream pads at most one row.
 *
 * A block of the SLC cache is sorted into the streams that were chosen when its data was written.
 */
#include "device_models/csrc/flash/ftl/relocation.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/ftl/frontiers.h"
#include "device_models/csrc/flash/ftl/policy_calls.h"

#include <string.h>

enum { LOOK_AHEAD_SLOTS = 8 };

/* A stream's count of staged slots, and then their indexes in the victim. */
static uint32_t *staging_of(const ftl *self, const die_tables *tables, uint32_t stream) {
    return tables->staged + (size_t)stream * (self->layout.units_per_batch.value + 1);
}

static uint64_t victims_unit(const ftl *self, const die_tables *tables, uint32_t index) {
    return owner_at(self, tables->owners[tables->victim], index);
}

static bool folds_into_streams(const ftl *self, uint32_t die) {
    return self->layout.write_streams > 1 && ftl_is_folding(self, die);
}

bool plan_moves(ftl *self, uint32_t die) {
    const flash_layout *layout = &self->layout;
    die_tables *tables = &self->dies[die];
    /* Wear levelling takes blocks that are too full to pay for a padded row in each stream. */
    bool can_pad = pool_valid_slots(&tables->pool, tables->victim) <= layout_most_valid(layout);
    if (!folds_into_streams(self, die) && !(policy_sorts_moves(policy_hooks(self)) && can_pad)) {
        uint32_t first = 0;
        while (layout->move_streams && victims_unit(self, tables, first) == NO_UNIT)
            first++;
        tables->move_stream = policy_place_move(self, die, first);
        return self->error->kind == ERROR_NONE;
    }
    tables->move_stream = SORTED_MOVES;
    if (!tables->staged)
        tables->staged = allocate(staging_words(layout), sizeof *tables->staged, self->error);
    for (uint32_t stream = 0; tables->staged && stream < layout_slc_stream(layout); stream++)
        *staging_of(self, tables, stream) = 0;
    return tables->staged != NULL;
}

/* Reads the row of the victim that begins at `index`, if any unit in it is still valid. */
static bool read_victim_row(const ftl *self, uint32_t die, uint32_t index, flash_sink *sink) {
    const die_tables *tables = &self->dies[die];
    uint32_t valid = 0;
    for (uint32_t column = 0; column < self->layout.units_per_row.value; column++)
        valid += victims_unit(self, tables, index + column) != NO_UNIT;
    ftl_emit(self, FLASH_READ, layout_first_slot(&self->layout, die, tables->victim) + index, valid, true,
             sink);
    return valid > 0;
}

static inline void prefetch_ahead_of(const ftl *self, const void *owners, uint32_t index) {
    uint32_t ahead = index + LOOK_AHEAD_SLOTS;
    if (ahead < self->layout.slots_per_block.value && owner_at(self, owners, ahead) != NO_UNIT)
        unit_map_prefetch(&self->map, owner_at(self, owners, ahead));
}

/* One of `count` units that go to the open block of `stream` on `to_die`. */
typedef struct {
    uint32_t die, to_die, stream, count;
    flash_sink *sink;
} move_batch;

__attribute__((noinline)) static bool carry_tag(ftl *self, const move_batch *batch, uint32_t index,
                                                uint32_t column) {
    const die_tables *from = &self->dies[batch->die];
    die_tables *to = &self->dies[batch->to_die];
    slot_tag tag = tag_of(from, from->victim, index);
    uint32_t slots = 1 + (column + 1 == batch->count ? padding_after(self, batch->count) : 0);
    if (self->accounts && batch->sink)
        add_to_accounts(self, victims_unit(self, from, index), tag.writer,
                        (write_account){.moved_units = slots});
    return set_tag(self, to, to->open[batch->stream].block, to->open[batch->stream].slots_used + column, tag);
}

static inline void finish_moves(ftl *self, const move_batch *batch) {
    die_tables *tables = &self->dies[batch->die];
    tables->pool.valid[tables->victim] -= batch->count;
    tables->moves_owed -= batch->count;
    tables->valid_units -= batch->count;
    self->dies[batch->to_die].valid_units += batch->count;
    finish_batch(self, batch->to_die, batch->stream, batch->count, true, batch->sink);
}

__attribute__((flatten)) static bool move_in_order(ftl *self, uint32_t die, flash_sink *sink) {
    const flash_layout *layout = &self->layout;
    die_tables *tables = &self->dies[die];
    if (!ensure_open(self, die, tables->move_stream))
        return false;
    const frontier *open = &tables->open[tables->move_stream];
    void *owners = tables->owners[tables->victim];
    uint64_t first_slot = layout_first_slot(layout, die, tables->victim);
    const uint32_t count = MIN(room_in_batch(self, open), pool_valid_slots(&tables->pool, tables->victim));
    const move_batch batch = {die, die, tables->move_stream, count, sink};
    const bool is_followed = self->keeps_tags || self->accounts;
    for (uint32_t moved = 0; moved < count; tables->victim_slots_seen++) {
        uint32_t index = tables->victim_slots_seen;
        prefetch_ahead_of(self, owners, index);
        if (sink && sink->emit && !(index & (layout->units_per_row.value - 1)))
            read_victim_row(self, die, index, sink);
        if (owner_at(self, owners, index) == NO_UNIT)
            continue;
        if ((UNLIKELY(is_followed) && !carry_tag(self, &batch, index, moved)) ||
            !append_unit(self, die, open, moved++, owner_at(self, owners, index), first_slot + index))
            return false;
        set_owner(self, owners, index, NO_UNIT);
    }
    finish_moves(self, &batch);
    return true;
}

/* Forgets the staged units that the host has since overwritten, and returns how many are left. */
static uint32_t drop_stale(const ftl *self, const die_tables *tables, uint32_t stream) {
    uint32_t *staging = staging_of(self, tables, stream), kept = 0;
    for (uint32_t each = 1; each <= *staging; each++)
        if (victims_unit(self, tables, staging[each]) != NO_UNIT)
            staging[++kept] = staging[each];
    return *staging = kept;
}

/* Another die's program waits for this step's last read, so a step without a read stays on its own die. */
static move_batch destination_of(ftl *self, uint32_t die, uint32_t stream, bool has_read) {
    const flash_layout *layout = &self->layout;
    const die_tables *tables = &self->dies[die];
    move_batch batch = {.die = die, .to_die = die, .stream = stream};
    if (folds_into_streams(self, die)) {
        /* The reserve is only for the move streams. */
        if (tables->open[stream].block == NO_BLOCK && tables->pool.free_count <= layout->reserved_blocks)
            batch.stream = layout->write_streams + stream % layout->move_streams;
    } else if (policy_hooks(self)->choose_move_die && has_read && !ftl_is_folding(self, die)) {
        uint64_t unit = victims_unit(self, tables, staging_of(self, tables, stream)[1]);
        int32_t chosen = policy_choose_move_die(self, unit, stream, die);
        batch.to_die = chosen == SSDTWIN_USUAL_DIE ? die : (uint32_t)chosen;
    }
    return batch;
}

static bool move_staged(ftl *self, uint32_t die, uint32_t stream, bool has_read, flash_sink *sink) {
    die_tables *tables = &self->dies[die];
    uint32_t *staging = staging_of(self, tables, stream);
    void *owners = tables->owners[tables->victim];
    move_batch batch = destination_of(self, die, stream, has_read);
    if (!ensure_open(self, batch.to_die, batch.stream))
        return false;
    const frontier *open = &self->dies[batch.to_die].open[batch.stream];
    batch.count = MIN(*staging, room_in_batch(self, open));
    batch.sink = sink;
    for (uint32_t column = 0; column < batch.count; column++) {
        uint32_t index = staging[1 + column];
        uint64_t from_slot = layout_first_slot(&self->layout, die, tables->victim) + index;
        if (!carry_tag(self, &batch, index, column) ||
            !append_unit(self, batch.to_die, open, column, owner_at(self, owners, index), from_slot))
            return false;
        set_owner(self, owners, index, NO_UNIT);
    }
    *staging -= batch.count;
    memmove(staging + 1, staging + 1 + batch.count, *staging * sizeof *staging);
    finish_moves(self, &batch);
    return self->error->kind == ERROR_NONE;
}

static bool move_sorted(ftl *self, uint32_t die, flash_sink *sink) {
    const flash_layout *layout = &self->layout;
    die_tables *tables = &self->dies[die];
    const void *owners = tables->owners[tables->victim];
    bool has_read = false, is_folding = folds_into_streams(self, die);
    while (tables->victim_slots_seen < layout->slots_per_block.value) {
        uint32_t index = tables->victim_slots_seen++;
        prefetch_ahead_of(self, owners, index);
        if (!(index & (layout->units_per_row.value - 1)))
            has_read |= read_victim_row(self, die, index, sink);
        if (owner_at(self, owners, index) == NO_UNIT)
            continue;
        uint32_t stream =
            is_folding ? tag_of(tables, tables->victim, index).stream : policy_place_move(self, die, index);
        uint32_t *staging = staging_of(self, tables, stream),
                 room = room_in_batch(self, &tables->open[stream]);
        staging[++*staging] = index;
        if (*staging >= room && drop_stale(self, tables, stream) >= room)
            return move_staged(self, die, stream, has_read, sink);
    }
    uint32_t stream = 0;
    while (!drop_stale(self, tables, stream))
        stream++;
    return move_staged(self, die, stream, has_read, sink);
}

bool move_one_batch(ftl *self, uint32_t die, flash_sink *sink) {
    return UNLIKELY(self->dies[die].move_stream == SORTED_MOVES) ? move_sorted(self, die, sink)
                                                                 : move_in_order(self, die, sink);
}
