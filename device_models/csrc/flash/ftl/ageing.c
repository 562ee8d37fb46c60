/*
 * One die is aged, and all the others start from its pattern (starting_state.c).
 *
 * A small die is really overwritten. For a large one that would take many seconds. Under uniform writes no
 * unit differs from another, and the steady state is fully described by how full and how old each block is.
 * So a large die is given just those (fullness.h), and has its units in a random order (scatter.h).
 *
 * A policy with memory, or one that places data, makes the dies differ. There the built-in policy ages the
 * one die, and the drive then takes random writes through its own policy, on every die, until all its blocks
 * have been replaced twice.
 */
#include "device_models/csrc/flash/ftl/ageing.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/ftl/copying.h"
#include "device_models/csrc/flash/ftl/fullness.h"
#include "device_models/csrc/flash/ftl/miniature.h"
#include "device_models/csrc/flash/ftl/pacing.h"
#include "device_models/csrc/flash/ftl/starting_state.h"
#include "device_models/csrc/flash/ftl/untimed_writer.h"
#include "device_models/csrc/flash/ftl/victims.h"

#include <stdlib.h>

/* Write amplification settles within about two overwrites of the flash; the third is a margin. */
enum { AGEING_OVERWRITES = 3, ROWS_BETWEEN_CHECKS = 4096, SMALL_DIE_SLOTS = 1 << 18 };
enum { POLICY_TURNOVERS = 2, UNITS_BETWEEN_CHECKS = 4096 };

static bool write_random_row(ftl *self, uint32_t die, random_stream *random) {
    const flash_layout *layout = &self->layout;
    for (uint32_t column = 0; column < layout->units_per_row.value; column++) {
        uint32_t rank = (uint32_t)random_below(random, layout->starting_units_per_die);
        self->batch[column] = layout->dies == 1 ? rank : layout_unit_at(layout, (unit_home){die, rank});
        unit_map_prefetch(&self->map, self->batch[column]);
    }
    return ftl_write_row_at_once(self, die, self->batch, layout->units_per_row.value);
}

static bool overwrite_at_random(ftl *self, uint64_t rows_per_die, random_stream *random, job_control *job) {
    for (uint32_t die = 0; die < self->layout.dies; die++) {
        for (uint64_t row = 0; row < rows_per_die; row++) {
            if (row % ROWS_BETWEEN_CHECKS == 0) {
                job_set_progress(job, die + (double)row / (double)rows_per_die, self->layout.dies);
                if (!job_continues(job, self->error))
                    return false;
            }
            if (!write_random_row(self, die, random))
                return false;
        }
    }
    return true;
}

/* Ends when the host's block is full, just before a collection. */
static bool overwrite_die(ftl *die, random_stream *random, job_control *job) {
    const flash_layout *layout = &die->layout;
    uint64_t rows = (uint64_t)AGEING_OVERWRITES * layout->slots_per_die.value / layout->units_per_row.value;
    if (!overwrite_at_random(die, rows, random, job))
        return false;
    while (die->dies[0].open[0].block != NO_BLOCK)
        if (!write_random_row(die, 0, random))
            return false;
    return true;
}

static bool rest_die(ftl *self, uint32_t die) {
    room_status room = ROOM_COLLECTING;
    while (room == ROOM_COLLECTING)
        room = ftl_idle_gc_step(self, die, NULL);
    return room == ROOM_READY;
}

bool rest_drive(ftl *self) {
    for (uint32_t die = 0; self->config.mapping == MAPPING_PAGE && die < self->layout.dies; die++)
        if (!rest_die(self, die))
            return false;
    return true;
}

/* The blocks that hold data once idle GC is done, or 0 if it would do nothing. */
static uint32_t blocks_after_rest(const ftl *die) {
    const flash_layout *layout = &die->layout;
    uint32_t threshold = ftl_idle_gc_threshold(die, layout->starting_units_per_die);
    uint32_t fewest = (uint32_t)divide_up(layout->starting_units_per_die, layout->slots_per_block.value);
    /* It ends one erased block past the threshold. With a move stream, the host's open block is empty too. */
    uint32_t most = layout->blocks_per_die - layout_working_blocks(layout);
    uint32_t freed = threshold - MIN(threshold, layout->reserved_blocks - 1);
    return freed && fewest < most ? most - MIN(freed, most - fewest) : 0;
}

static bool find_fullness(const ftl *die, const flash_start *start, bool rests, random_stream *random,
                          block_fullness *blocks) {
    const flash_layout *layout = &die->layout;
    uint32_t steady_blocks = layout->blocks_per_die - layout_working_blocks(layout);
    uint32_t rested_blocks = rests ? blocks_after_rest(die) : 0;
    blocks->count = rested_blocks ? rested_blocks : steady_blocks;
    victim_order victims = die->policy.chosen.victims;
    if (victims == VICTIMS_EMPTIEST || victims == VICTIMS_OLDEST) {
        fullness_by_decay(blocks, layout, victims, steady_blocks);
        return true;
    }
    ftl_design small = miniature_of(die, fewest_representative_blocks(die), 0);
    ftl *miniature = ftl_open(&small.layout, &small.config,
                              &(flash_start){.seed = start->seed, .plugin = die->policy.plugin}, die->error);
    bool ok = miniature && overwrite_die(miniature, random, start->job) &&
              (!rested_blocks || rest_die(miniature, 0)) &&
              fullness_from_miniature(blocks, layout, miniature);
    ftl_close(miniature);
    return ok;
}

/*
 * Such a die starts just before a collection, with no open block. One that held only a victim's data would be
 * the next victim, and far quicker to read than a real one.
 */
static bool always_collects(const ftl *die) {
    return die->scatter && die->config.gc_paced && !die->layout.move_streams &&
           die->dies[0].pool.free_count == 1;
}

/* Seals the blocks that hold data, and erases the rest. */
static bool start_scattered_die(ftl *die, const block_fullness *blocks) {
    die_tables *tables = ftl_die(die, 0);
    if (!tables)
        return false;
    block_pool *pool = &tables->pool;
    uint32_t seals = 0;
    for (uint32_t block = 0; block < blocks->count; block++) {
        pool->seals = blocks->sealed_at[block];
        pool_seal(pool, block);
        seals = MAX(seals, pool->seals);
    }
    pool->seals = seals;
    for (uint32_t block = blocks->count; block < pool->blocks; block++)
        pool_add_free(pool, block);
    /* The host's open block begins with the last victim's data. Packing one where it lies has that effect. */
    uint32_t victim = die->layout.move_streams || always_collects(die) ? NO_BLOCK : victim_by_policy(die, 0);
    if (victim == NO_BLOCK)
        return die->error->kind == ERROR_NONE;
    pool_withdraw(pool, victim);
    die->scatter->packed_block = victim;
    tables->open[0] = (frontier){
        victim, (uint32_t)round_up(pool_valid_slots(pool, victim), die->layout.units_per_row.value)};
    return list_starting_owners(die, 0, victim);
}

static bool age_die(ftl *die, const flash_start *start, bool rests, random_stream *random) {
    const flash_layout *layout = &die->layout;
    if (layout->slots_per_die.value <= SMALL_DIE_SLOTS)
        return overwrite_die(die, random, start->job);
    block_fullness blocks = {.valid = allocate(layout->blocks_per_die, sizeof(uint32_t), die->error),
                             .sealed_at = allocate(layout->blocks_per_die, sizeof(uint32_t), die->error)};
    if (blocks.valid && blocks.sealed_at && find_fullness(die, start, rests, random, &blocks))
        die->scatter = scatter_open(layout, blocks.valid, random_bits(random), die->error);
    bool ok = die->scatter && start_scattered_die(die, &blocks);
    free(blocks.valid);
    free(blocks.sealed_at);
    return ok;
}

/* Otherwise every die would start by collecting a whole block, for each stream at its first write. */
static bool open_write_streams(ftl *die) {
    uint32_t room_units = 0;
    for (uint32_t stream = 0; stream < die->layout.write_streams; stream++)
        if (!ftl_collect_for_room(die, 0, stream, &room_units, NULL))
            return false;
    if (!ftl_regain_headroom(die, 0) || !ftl_finish_victim(die, 0))
        return false;
    /* What the last victim freed beyond the need would be a pause in collection, on every die at once. */
    const flash_layout *layout = &die->layout;
    frontier *host = &die->dies[0].open[0];
    if (die->config.gc_paced && layout->move_streams) {
        int64_t surplus = MAX(-headroom_shortfall(die, &die->dies[0]), 0), row = layout->units_per_row.value;
        host->slots_used =
            (uint32_t)MIN(host->slots_used + surplus / row * row, layout->slots_per_block.value - row);
    }
    return true;
}

/* Ends just after a collection, with blocks open, so that each die can start at its own point in them. */
static bool end_ageing(ftl *die, bool rests) {
    do {
        if (!open_write_streams(die) || (rests && !rest_die(die, 0)))
            return false;
    } while (die->dies[0].open[0].block == NO_BLOCK);
    return true;
}

static uint64_t blocks_sealed(const ftl *self) {
    uint64_t seals = 0;
    for (uint32_t die = 0; die < self->layout.dies; die++)
        seals += self->dies[die].pool.seals;
    return seals;
}

static bool age_through_policy(ftl *self, bool rests, random_stream *random, job_control *job) {
    const flash_layout *layout = &self->layout;
    untimed_writer writer;
    bool ok = untimed_writer_init(&writer, self, layout->units_per_batch.value, NULL) &&
              ftl_check_memory(self, ftl_full_table_bytes(self));
    for (uint32_t die = 0; ok && die < layout->dies; die++)
        ok = ftl_die(self, die) != NULL;
    uint64_t before = ok ? blocks_sealed(self) : 0,
             wanted = (uint64_t)POLICY_TURNOVERS * layout->dies * layout->blocks_per_die;
    uint64_t units_per_check = MIN(layout_units(layout), (uint64_t)UNITS_BETWEEN_CHECKS);
    for (uint64_t sealed = 0; ok && sealed < wanted; sealed = blocks_sealed(self) - before) {
        job_set_progress(job, (double)sealed, (double)wanted);
        ok = job_continues(job, self->error);
        for (uint32_t turn = 0; ok && turn < units_per_check; turn++) {
            uint32_t die = (uint32_t)random_below(random, layout->dies);
            uint64_t unit = layout_unit_at(
                layout, (unit_home){die, (uint32_t)random_below(random, layout->starting_units_per_die)});
            ok = untimed_write(&writer, ftl_route(self, unit, 0), unit, 0);
        }
    }
    untimed_writer_free(&writer);
    for (uint32_t die = 0; ok && die < layout->dies; die++)
        ok = ftl_regain_headroom(self, die);
    return ok && (!rests || rest_drive(self));
}

bool age_drive(ftl *self, const flash_start *start, bool rests, const ftl *original) {
    const flash_layout *layout = &self->layout;
    random_stream random = random_open(start->seed, STREAM_AGEING);
    if (self->config.mapping == MAPPING_IN_PLACE)
        return true;
    if (self->config.mapping == MAPPING_PAGE) {
        if (!add_aged_die(self, start))
            return false;
        for (uint32_t die = 0; die < layout->dies; die++)
            self->rank_shifts[die] = (uint32_t)random_below(&random, layout->starting_units_per_die);
        bool is_copied = self->policy.chosen.may_copy_dies;
        return age_die(self->aged_die, start, rests && is_copied, &random) &&
               (always_collects(self->aged_die) || end_ageing(self->aged_die, rests && is_copied)) &&
               (is_copied || (original ? ftl_copy_tables(self, original)
                                       : age_through_policy(self, rests, &random, start->job)));
    }
    /* A merge leaves its block in order, so only the log blocks age, and they turn over quickly.
     */
    uint64_t rows = (uint64_t)2 * AGEING_OVERWRITES * self->config.log_blocks;
    uint64_t blocks_in_use = divide_up(layout->starting_units_per_die, layout->slots_per_block.value);
    if (blocks_in_use <= self->config.log_blocks)
        rows *= layout->slots_per_block.value;
    return overwrite_at_random(self, rows, &random, start->job);
}

bool has_aged_itself(const ftl *self) {
    uint64_t holding_data = 0, partly_stale = 0;
    for (const die_tables *tables = self->dies; tables < self->dies + self->layout.dies; tables++) {
        for (uint32_t block = 0; tables->owners && block < tables->pool.blocks; block++) {
            uint32_t valid = pool_is_sealed(&tables->pool, block) ? tables->pool.valid[block] : 0;
            holding_data += valid > 0;
            partly_stale += valid > 0 && valid < self->layout.slots_per_block.value;
        }
    }
    wear_summary wear;
    ftl_read_wear(self, &wear);
    return 2 * partly_stale > holding_data && 2 * wear.total_erases > wear.blocks;
}

bool has_erased_blocks_in_hand(const ftl *self) {
    /* On demand, a die collects until it has one beyond its reserve, and a paced one may be a block ahead. */
    const die_tables *tables = self->dies->started || !self->aged_die ? self->dies : self->aged_die->dies;
    return tables->pool.free_count > self->layout.reserved_blocks + 2;
}
