/*
 * The words come in frames, each a count and that many words. Numbers of spans, units and open blocks are one
 * too high, so that 0 means none. On a drive whose slots need more than 32 bits, a unit or an entry takes two
 * words.
 *
 *   the kind of aged die, plus (since format 2) HAS_STREAMS
 *   with that: the numbers of write streams, move streams and reserved blocks, and whether slots have tags
 *   if there is an aged die:
 *     each die's rotation
 *     if it is scattered (since format 2): the key in two words, the packed block, and each block's units
 *     its own tables in this same form
 *   the void spans, then none
 *   a unit, its entry and any tag for each change to the map, then none
 *   for each die, whether it has been started; if so:
 *     the seals so far; each block's erases, time of sealing and SLC flag; the free blocks, counted
 *     page mapping: each stream's block and slots used, with one move stream at least; then 1 if the last
 *       victim was for wear, plus (since format 2) twice the phase of the SLC cache; with HAS_STREAMS, each
 *       block's stream
 *     otherwise: the same pair for each data block, then the log blocks, counted
 *   with HAS_STREAMS: any reclaim units; the policy's digest and clock; the words of its memory, counted
 */
#include "device_models/csrc/flash/ftl/saved_state.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/ftl/accounts.h"
#include "device_models/csrc/flash/ftl/routing.h"
#include "device_models/csrc/flash/ftl/starting_state.h"

#include <endian.h>
#include <stdlib.h>

enum { FRAME_WORDS = 1 << 16 };
enum { AGED_NONE, AGED_FROM_FILLED, AGED_FROM_SCATTER, HAS_STREAMS = 4 };

typedef struct {
    state_transfer transfer;
    bool saving, ok;
    uint32_t count, next;
    uint32_t words[FRAME_WORDS];
} word_stream;

static void write_frame(word_stream *stream) {
    uint32_t count = htole32(stream->count);
    stream->ok = stream->ok && stream->transfer(&count, sizeof count) &&
                 stream->transfer(stream->words, stream->count * sizeof count);
    stream->count = 0;
}

static void read_frame(word_stream *stream) {
    stream->ok = stream->ok && stream->transfer(&stream->count, sizeof stream->count);
    stream->count = le32toh(stream->count);
    stream->ok = stream->ok && stream->count && stream->count <= FRAME_WORDS &&
                 stream->transfer(stream->words, stream->count * sizeof(uint32_t));
    stream->next = 0;
}

/* Saves a word and returns it, or returns the one that was saved. One above `most` fails the stream, and
 * gives 0. */
static uint32_t pass_word(word_stream *stream, uint32_t value, uint32_t most) {
    if (stream->saving) {
        if (stream->count == FRAME_WORDS)
            write_frame(stream);
        stream->words[stream->count++] = htole32(value);
        return value;
    }
    if (stream->next == stream->count)
        read_frame(stream);
    value = stream->ok ? le32toh(stream->words[stream->next++]) : 0;
    stream->ok &= value <= most;
    return stream->ok ? value : 0;
}

#define NO_INDEX UINT32_MAX

/* For a number below `count`, or NO_INDEX. */
static uint32_t pass_index(word_stream *stream, uint32_t index, uint32_t count) {
    return pass_word(stream, index + 1, count) - 1;
}

static void pass_frontier(word_stream *stream, const flash_layout *layout, frontier *open) {
    open->block = pass_index(stream, open->block, layout->blocks_per_die);
    open->slots_used = pass_word(stream, open->slots_used, layout->slots_per_block.value);
}

static uint64_t pass_long(word_stream *stream, uint64_t value) {
    uint64_t low = pass_word(stream, (uint32_t)value, UINT32_MAX);
    return low | (uint64_t)pass_word(stream, (uint32_t)(value >> 32), UINT32_MAX) << 32;
}

static uint64_t pass_number(word_stream *stream, const ftl *self, uint64_t value) {
    return self->map.is_wide ? pass_long(stream, value) : pass_word(stream, (uint32_t)value, UINT32_MAX);
}

static uint64_t pass_unit(word_stream *stream, const ftl *self, uint64_t unit) {
    uint64_t number = pass_number(stream, self, unit + 1);
    stream->ok &= number <= layout_units(&self->layout);
    return stream->ok ? number - 1 : NO_UNIT;
}

/* A slot is saved one too high, and none as all ones. */
static uint64_t pass_slot(word_stream *stream, const ftl *self, uint64_t slot) {
    uint64_t none = self->map.is_wide ? UINT64_MAX : UINT32_MAX;
    uint64_t number = pass_number(stream, self, slot == NO_SLOT ? none : slot + 1);
    stream->ok &= number == none || number - 1 < layout_slots(&self->layout);
    return stream->ok && number != none ? number - 1 : NO_SLOT;
}

static void pass_words(word_stream *stream, uint32_t *words, size_t count, uint32_t most) {
    for (size_t index = 0; stream->ok && index < count; index++)
        words[index] = pass_word(stream, words[index], most);
}

static bool needs_streams_saved(const ftl *self) {
    return layout_slc_stream(&self->layout) > 1U + self->config.hot_cold ||
           self->layout.move_streams < self->config.hot_cold || self->keeps_tags || self->reclaim ||
           self->policy.plugin.table;
}

/* False if the saved drive has other streams than this one. */
static bool pass_streams(word_stream *stream, const ftl *self, bool has_streams) {
    const flash_layout *layout = &self->layout;
    const uint32_t own[] = {layout->write_streams, layout->move_streams, layout->reserved_blocks,
                            self->keeps_tags},
                   usual[] = {1, self->config.hot_cold, 1, false};
    bool agrees = true;
    for (size_t index = 0; index < COUNT_OF(own); index++)
        agrees &= own[index] == (has_streams ? pass_word(stream, own[index], UINT32_MAX) : usual[index]);
    return agrees;
}

static void pass_reclaim_units(word_stream *stream, const flash_layout *layout, reclaim_units *units) {
    units->opened = pass_word(stream, units->opened, BEING_RECLAIMED - 1);
    for (uint32_t set = 0; set < layout->set_count; set++) {
        uint32_t last_group = layout->sets[set].dies / units->spanned_dies - 1;
        units->last_group[set] = pass_word(stream, units->last_group[set], last_group);
        for (uint32_t each = 0; each < layout->write_streams; each++) {
            open_unit *open = &units->open[set * layout->write_streams + each];
            open->number = pass_word(stream, open->number, units->opened);
            open->group = pass_word(stream, open->group, last_group);
        }
    }
    pass_words(stream, units->filled, (size_t)layout->dies * layout->write_streams, units->opened);
    pass_words(stream, units->of_blocks, (size_t)layout->dies * layout->blocks_per_die, BEING_RECLAIMED);
}

/* Another policy's memory is skipped. */
static void pass_policy(word_stream *stream, running_policy *policy) {
    bool is_own = pass_word(stream, policy->plugin.digest, UINT32_MAX) == policy->plugin.digest;
    uint64_t clock = pass_long(stream, policy->context.clock);
    policy->context.clock = is_own ? clock : 0;
    policy->starts_afresh &= !is_own;
    policy_memory memory = policy_memory_of(policy);
    for (size_t each = 0; each < POLICY_MEMORIES; each++) {
        uint64_t own_words = divide_up(memory.size_bytes[each], sizeof(uint32_t)),
                 words = pass_long(stream, own_words);
        stream->ok &= !is_own || words == own_words;
        if (is_own)
            pass_words(stream, memory.data[each], own_words, UINT32_MAX);
        while (!is_own && stream->ok && words--)
            pass_word(stream, 0, UINT32_MAX);
    }
}

static void pass_die(word_stream *stream, const ftl *self, die_tables *tables, bool has_streams) {
    const flash_layout *layout = &self->layout;
    block_pool *pool = &tables->pool;
    pool->seals = pass_word(stream, pool->seals, UINT32_MAX);
    for (uint32_t block = 0; block < pool->blocks; block++) {
        pool->erases[block] = pass_word(stream, pool->erases[block], UINT32_MAX);
        pool->sealed_at[block] = pass_word(stream, pool->sealed_at[block], UINT32_MAX);
        pool->is_slc[block] = pass_word(stream, pool->is_slc[block], layout->slc_blocks_per_die > 0);
    }
    pool->free_count = pass_word(stream, pool->free_count, pool->blocks);
    for (uint32_t turn = 0; turn < pool->free_count; turn++) {
        uint32_t *block = pool_free_place(pool, turn);
        *block = pass_word(stream, *block, pool->blocks - 1);
    }
    if (tables->owners) {
        for (uint32_t each = 0; each < layout_slc_stream(layout); each++)
            pass_frontier(stream, layout, &tables->open[each]);
        if (!layout->move_streams)
            pass_frontier(stream, layout, &(frontier){.block = NO_BLOCK});
        pass_frontier(stream, layout, &tables->open[layout_slc_stream(layout)]);
        uint32_t marks = pass_word(stream, tables->levelled_last + 2 * tables->slc, 1 + 2 * SLC_BYPASSED);
        tables->levelled_last = marks % 2;
        tables->slc = self->config.fold_ratio > 0 ? (slc_phase)(marks / 2) : SLC_FILLING;
        for (uint32_t block = 0; has_streams && block < pool->blocks; block++)
            pool->streams[block] =
                (uint8_t)pass_word(stream, pool->streams[block], layout_slc_stream(layout) - 1);
        return;
    }
    for (uint32_t logical = 0; logical < layout_logical_blocks(layout); logical++)
        pass_frontier(stream, layout, &tables->data_blocks[logical]);
    tables->log_count = pass_word(stream, tables->log_count, self->config.log_blocks);
    for (log_block *log = tables->log_blocks; log < tables->log_blocks + tables->log_count; log++) {
        pass_frontier(stream, layout, &log->place);
        log->logical_block = pass_word(stream, log->logical_block, layout_logical_blocks(layout) - 1);
        log->in_order = pass_word(stream, log->in_order, 1);
    }
}

static void save_scatter(word_stream *stream, const scatter *contents) {
    pass_long(stream, contents->order.key);
    pass_index(stream, contents->packed_block, 0);
    for (uint32_t block = 0; block < contents->blocks; block++)
        pass_word(stream, scatter_units_in(contents, block), UINT32_MAX);
}

/* For a slot that holds data, in an FTL that keeps tags. */
static bool pass_tag(word_stream *stream, ftl *self, uint64_t slot) {
    slot_place place = layout_place_of(&self->layout, slot);
    die_tables *tables = ftl_die(self, place.die);
    if (!tables)
        return false;
    slot_tag tag = tag_of(tables, place.block, place.index);
    uint32_t writers = MAX(self->config.streams, 1) + 1;
    uint32_t word =
        pass_word(stream, tag.stream * writers + tag.writer, self->layout.write_streams * writers - 1);
    return set_tag(self, tables, place.block, place.index,
                   (slot_tag){(uint8_t)(word % writers), (uint8_t)(word / writers)});
}

static void pass_placement(word_stream *stream, ftl *self) {
    if (self->reclaim)
        pass_reclaim_units(stream, &self->layout, self->reclaim);
    pass_policy(stream, &self->policy);
}

static void save_tables(word_stream *stream, ftl *self) {
    const flash_layout *layout = &self->layout;
    const scatter *contents = self->aged_die ? self->aged_die->scatter : NULL;
    uint32_t aged_kind = contents ? AGED_FROM_SCATTER : self->aged_die ? AGED_FROM_FILLED : AGED_NONE;
    bool has_streams = needs_streams_saved(self);
    pass_word(stream, aged_kind + (has_streams ? HAS_STREAMS : 0), UINT32_MAX);
    pass_streams(stream, self, has_streams);
    if (self->aged_die) {
        for (uint32_t die = 0; die < layout->dies; die++)
            pass_word(stream, self->rank_shifts[die], UINT32_MAX);
        if (contents)
            save_scatter(stream, contents);
        save_tables(stream, self->aged_die);
    }
    for (uint32_t span = 0; span < divide_up(layout_units(layout), SPAN_UNITS); span++)
        if (self->map.spans[span] & SPAN_VOID)
            pass_index(stream, span, 0);
    pass_index(stream, NO_INDEX, 0);
    size_t position = 0;
    for (map_cell cell; stream->ok && (cell = unit_map_next(&self->map, &position)).entry;) {
        pass_unit(stream, self, cell.unit);
        uint64_t slot = pass_slot(stream, self, slot_of_entry(cell.entry));
        if (self->keeps_tags && slot != NO_SLOT)
            pass_tag(stream, self, slot);
    }
    pass_unit(stream, self, NO_UNIT);
    for (uint32_t die = 0; die < layout->dies; die++)
        if (pass_word(stream, self->dies[die].pool.blocks > 0, 1))
            pass_die(stream, self, &self->dies[die], has_streams);
    if (has_streams)
        pass_placement(stream, self);
}

bool ftl_save(ftl *self, state_transfer write_state) {
    for (uint32_t die = 0; die < self->layout.dies; die++)
        if (self->dies[die].owners && !ftl_finish_victim(self, die))
            return false;
    word_stream *stream = allocate(1, sizeof *stream, self->error);
    if (!stream)
        return false;
    stream->transfer = write_state;
    stream->saving = stream->ok = true;
    save_tables(stream, self);
    write_frame(stream);
    bool ok = stream->ok;
    free(stream);
    return ok || FAIL(self->error, ERROR_SYSTEM, "the drive's state could not be written");
}

/* Takes every changed unit out of its starting place, and notes its new one in the map. */
static bool restore_map(word_stream *stream, ftl *self) {
    uint32_t whole_spans = (uint32_t)(layout_units(&self->layout) / SPAN_UNITS);
    for (uint64_t span; (span = pass_index(stream, 0, whole_spans)) != NO_INDEX;)
        if (!ftl_discard(self, span * SPAN_UNITS, (span + 1) * SPAN_UNITS))
            return false;
    for (uint64_t unit; (unit = pass_unit(stream, self, 0)) != NO_UNIT;) {
        uint64_t slot = pass_slot(stream, self, 0);
        if (!stream->ok || unit_map_get(&self->map, unit))
            return false;
        uint64_t old_slot = ftl_slot_of(self, unit);
        if ((old_slot != NO_SLOT && self->mapping->invalidate &&
             !self->mapping->invalidate(self, old_slot)) ||
            !unit_map_set(&self->map, unit, entry_for(slot), self->error) ||
            (self->keeps_tags && slot != NO_SLOT && !pass_tag(stream, self, slot)))
            return false;
    }
    return stream->ok;
}

static bool restore_owners(ftl *self) {
    size_t position = 0;
    for (map_cell cell; (cell = unit_map_next(&self->map, &position)).entry;) {
        if (slot_of_entry(cell.entry) == NO_SLOT)
            continue;
        slot_place place = layout_place_of(&self->layout, slot_of_entry(cell.entry));
        die_tables *tables = ftl_die(self, place.die);
        if (!tables || (!tables->owners[place.block] && !list_starting_owners(self, place.die, place.block)))
            return false;
        if (owner_at(self, tables->owners[place.block], place.index) != NO_UNIT)
            return false;
        set_owner(self, tables->owners[place.block], place.index, cell.unit);
        tables->pool.valid[place.block]++;
        tables->valid_units++;
    }
    return true;
}

/* Withdraws a block that is free or in use, which it may be only once. */
static bool claim_block(block_pool *pool, uint32_t block) {
    if (block == NO_BLOCK || !pool_is_sealed(pool, block))
        return false;
    pool_withdraw(pool, block);
    return true;
}

static bool check_frontiers(ftl *self, uint32_t die) {
    const flash_layout *layout = &self->layout;
    die_tables *tables = &self->dies[die];
    for (uint32_t each = 0; each <= layout_slc_stream(layout); each++) {
        frontier open = tables->open[each];
        if (open.block == NO_BLOCK)
            continue;
        if (!claim_block(&tables->pool, open.block) || open.slots_used % layout->units_per_row.value ||
            open.slots_used >= (each == layout_slc_stream(layout) ? layout->slots_per_slc_block
                                                                  : layout->slots_per_block.value) ||
            (!tables->owners[open.block] && !list_starting_owners(self, die, open.block)))
            return false;
        for (uint32_t index = open.slots_used; index < layout->slots_per_block.value; index++)
            if (owner_at(self, tables->owners[open.block], index) != NO_UNIT)
                return false;
    }
    /* The room that the move streams have must make up for any blocks that the reserve lacks. */
    uint64_t slots = layout->slots_per_block.value, room = tables->pool.free_count * slots;
    for (uint32_t each = layout->write_streams; each < layout_slc_stream(layout); each++)
        room += tables->open[each].block == NO_BLOCK ? 0 : slots - tables->open[each].slots_used;
    return tables->pool.free_count && room >= layout->reserved_blocks * slots &&
           tables->valid_units <= layout->most_units_per_die;
}

static bool check_log_blocks(const ftl *self, die_tables *tables) {
    uint32_t claimed = tables->pool.free_count + tables->log_count;
    for (uint32_t logical = 0; logical < layout_logical_blocks(&self->layout); logical++) {
        frontier data = tables->data_blocks[logical];
        if (data.block == NO_BLOCK ? data.slots_used : !claim_block(&tables->pool, data.block))
            return false;
        claimed += data.block != NO_BLOCK;
    }
    for (const log_block *log = tables->log_blocks; log < tables->log_blocks + tables->log_count; log++)
        if (!claim_block(&tables->pool, log->place.block) ||
            tables->data_blocks[log->logical_block].block == NO_BLOCK ||
            (!log->in_order && self->config.mapping == MAPPING_BLOCK))
            return false;
    return claimed == tables->pool.blocks;
}

static bool restore_die(word_stream *stream, ftl *self, uint32_t die, bool has_streams) {
    die_tables *tables = self->config.mapping == MAPPING_IN_PLACE ? NULL : ftl_die(self, die);
    if (!tables)
        return false;
    block_pool *pool = &tables->pool;
    /* Every block counts as full until the file gives it another use. The second pass corrects the groups. */
    for (uint32_t block = 0; block < pool->blocks; block++)
        pool_seal(pool, block);
    for (uint32_t block = 0; block < pool->blocks; block += BLOCKS_PER_GROUP) {
        pool_withdraw(pool, block);
        pool_seal(pool, block);
    }
    pass_die(stream, self, tables, has_streams);
    for (uint32_t block = 0; block < pool->blocks; block++)
        tables->slc_blocks += pool->is_slc[block];
    for (uint32_t turn = 0; turn < pool->free_count; turn++)
        if (pool_valid_slots(pool, pool_free_block(pool, turn)) ||
            !claim_block(pool, pool_free_block(pool, turn)))
            return false;
    return stream->ok && (tables->owners ? check_frontiers(self, die) : check_log_blocks(self, tables));
}

static bool restore_scatter(word_stream *stream, ftl *die) {
    const flash_layout *layout = &die->layout;
    uint64_t key = pass_long(stream, 0), units = 0;
    uint32_t packed_block = pass_index(stream, 0, layout->blocks_per_die);
    uint32_t *valid = allocate(layout->blocks_per_die, sizeof *valid, die->error);
    for (uint32_t block = 0; valid && block < layout->blocks_per_die; block++)
        units += valid[block] = pass_word(stream, 0, layout->slots_per_block.value);
    if (valid && units == layout->starting_units_per_die)
        die->scatter = scatter_open(layout, valid, key, die->error);
    free(valid);
    if (die->scatter)
        die->scatter->packed_block = packed_block;
    return die->scatter != NULL;
}

static bool restore_tables(word_stream *stream, ftl *self, const flash_start *start, bool may_be_aged) {
    const flash_layout *layout = &self->layout;
    bool page_mapped = self->config.mapping == MAPPING_PAGE;
    may_be_aged = may_be_aged && page_mapped && layout->starting_units_per_die;
    uint32_t first_word = pass_word(stream, 0, AGED_FROM_SCATTER + HAS_STREAMS),
             aged_kind = first_word % HAS_STREAMS;
    bool has_streams = first_word >= HAS_STREAMS;
    if (aged_kind > (may_be_aged ? AGED_FROM_SCATTER : AGED_NONE))
        return false;
    if (!pass_streams(stream, self, has_streams))
        return stream->ok &&
               FAIL_INPUT(self->error, "it is damaged, or its policy had other streams than this one; "
                                       "give the ftl.policy that it was saved with, or save the drive again");
    if (aged_kind != AGED_NONE) {
        if (!add_aged_die(self, start))
            return false;
        for (uint32_t die = 0; die < layout->dies; die++)
            self->rank_shifts[die] = pass_word(stream, 0, layout->starting_units_per_die - 1);
        if (aged_kind == AGED_FROM_SCATTER && !restore_scatter(stream, self->aged_die))
            return false;
        const die_tables *aged = &self->aged_die->dies[0];
        if (!restore_tables(stream, self->aged_die, start, false) || !aged->started ||
            (aged->open[0].block == NO_BLOCK && aged_kind != AGED_FROM_SCATTER) ||
            aged->valid_units != layout->starting_units_per_die)
            return false;
    }
    if (!restore_map(stream, self) || (page_mapped && !restore_owners(self)))
        return false;
    for (uint32_t die = 0; die < layout->dies; die++)
        if (pass_word(stream, 0, 1) && !restore_die(stream, self, die, has_streams))
            return false;
    self->policy.starts_afresh = policy_has_memory(policy_hooks(self));
    if (has_streams)
        pass_placement(stream, self);
    if (self->reclaim && stream->ok)
        reclaim_units_skip_full_dies(self);
    return stream->ok;
}

bool ftl_restore(ftl *self, const flash_start *start) {
    word_stream *stream = allocate(1, sizeof *stream, self->error);
    if (!stream)
        return false;
    stream->transfer = start->read_state;
    stream->ok = true;
    bool ok = restore_tables(stream, self, start, true) && stream->next == stream->count;
    free(stream);
    return ok || FAIL_INPUT(self->error, "its tables are damaged; save the drive again");
}
