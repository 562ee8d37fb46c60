/*
 * One die is aged, and all the others start from its pattern (starting_state.c).
 *
 * A small die is really overwritten. For a large one that would take many seconds, so a scaled-down copy
 * (miniature.h) is overwritten instead. Under uniform writes no unit differs from another, and the steady
 * state is fully described by how full and how old each block is. The large die takes those from the
 * miniature, and gets its units in a random order.
 */
#include "device_models/csrc/flash/ftl/ageing.h"

#include "common/csrc/fail.h"
#include "common/csrc/permutation.h"
#include "device_models/csrc/flash/ftl/miniature.h"
#include "device_models/csrc/flash/ftl/starting_state.h"

#include <math.h>
#include <stdlib.h>

/* Write amplification settles within about two overwrites of the flash; the third is a margin. */
enum { AGEING_OVERWRITES = 3, ROWS_BETWEEN_CHECKS = 4096, SMALL_DIE_SLOTS = 1 << 18 };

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
    while (die->dies[0].open[FRONTIER_HOST].block != NO_BLOCK)
        if (!write_random_row(die, 0, random))
            return false;
    return true;
}

/* Gives each block but the last the fullness and the age of a sealed block of the miniature. */
static void enlarge_blocks(const ftl *miniature, const flash_layout *layout, block_pool *pool) {
    const block_pool *small = &miniature->dies[0].pool;
    uint32_t blocks = pool->blocks - 1, slots = layout->slots_per_block.value, sealed = 0, block = 0;
    for (uint32_t model = 0; model < small->blocks; model++)
        sealed += pool_is_sealed(small, model);
    double copies = (double)blocks / sealed;
    int64_t missing = layout->starting_units_per_die;
    pool->seals = (uint32_t)ceil(small->seals * copies);
    for (uint32_t model = 0, seen = 0; model < small->blocks; model++) {
        seen += pool_is_sealed(small, model);
        for (; block < (uint64_t)seen * blocks / MAX(sealed, 1); block++) {
            uint64_t valid = (uint64_t)small->valid[model] * slots / miniature->layout.slots_per_block.value;
            pool->valid[block] += (uint32_t)valid;
            pool->sealed_at[block] = (uint32_t)(small->sealed_at[model] * copies);
            missing -= (int64_t)valid;
        }
    }
    /* Rounding leaves the total a little off. */
    for (block = 0; missing; block = block + 1 < blocks ? block + 1 : 0) {
        uint32_t valid = pool_valid_slots(pool, block);
        int step = missing > 0 ? valid < slots : -(valid > 0);
        pool->valid[block] += (uint32_t)step;
        missing -= step;
    }
}

/* Puts the next units of `order` into random slots of a block, by Knuth's selection sampling. */
static bool fill_block(ftl *die, uint32_t block, const permutation *order, uint32_t *placed,
                       random_stream *random) {
    uint32_t slots = die->layout.slots_per_block.value, wanted = pool_valid_slots(&die->dies[0].pool, block);
    uint32_t *owners = die->dies[0].owners[block] = allocate(slots, sizeof *owners, die->error);
    if (!owners)
        return false;
    for (uint32_t index = 0; index < slots; index++) {
        bool is_valid = random_below(random, slots - index) < wanted;
        owners[index] = is_valid ? (uint32_t)permuted(order, (*placed)++) : NO_UNIT;
        wanted -= is_valid;
    }
    for (uint32_t index = 0; index < slots; index++)
        if (owners[index] != NO_UNIT &&
            !unit_map_set(&die->map, owners[index], block * slots + index + 1, die->error))
            return false;
    return true;
}

static bool enlarge_die(const ftl *miniature, ftl *die, random_stream *random, job_control *job) {
    die_tables *tables = ftl_die(die, 0);
    if (!tables)
        return false;
    block_pool *pool = &tables->pool;
    pool_free(pool);
    if (!pool_init(pool, die->layout.blocks_per_die, die->error) || !unit_map_flatten(&die->map, die->error))
        return false;
    uint32_t filled_last = tables->open[FRONTIER_HOST].block;
    if (filled_last != NO_BLOCK) {
        free(tables->owners[filled_last]);
        tables->owners[filled_last] = NULL;
    }
    tables->open[FRONTIER_HOST].block = NO_BLOCK;
    enlarge_blocks(miniature, &die->layout, pool);
    permutation order = permutation_of(die->layout.starting_units_per_die);
    order.key = random_bits(random);
    uint32_t seals = pool->seals;
    for (uint32_t block = 0, placed = 0; block < pool->blocks - 1; block++) {
        job_set_progress(job, block, pool->blocks);
        if (!job_continues(job, die->error) || !fill_block(die, block, &order, &placed, random))
            return false;
        pool->seals = pool->sealed_at[block];
        pool_seal(pool, block);
    }
    pool->seals = seals;
    pool_add_free(pool, pool->blocks - 1);
    return true;
}

static bool age_die(ftl *die, const flash_start *start, random_stream *random) {
    const flash_layout *layout = &die->layout;
    if (layout->slots_per_die.value <= SMALL_DIE_SLOTS)
        return overwrite_die(die, random, start->job);
    ftl_design small =
        miniature_of(layout, &die->config, fewest_representative_blocks(layout, &die->config), 0);
    ftl *miniature = ftl_open(&small.layout, &small.config, start, die->error);
    bool ok = miniature && overwrite_die(miniature, random, start->job) &&
              enlarge_die(miniature, die, random, start->job);
    ftl_close(miniature);
    return ok;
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

/* Ends just after a collection, with a block open, so that each die can start at its own point in it. */
static bool end_ageing(ftl *die, bool rests) {
    do {
        uint32_t room_units = 0;
        if (!ftl_collect_for_room(die, 0, &room_units, NULL) || (rests && !rest_die(die, 0)))
            return false;
    } while (die->dies[0].open[FRONTIER_HOST].block == NO_BLOCK);
    return true;
}

bool age_drive(ftl *self, const flash_start *start, bool rests) {
    const flash_layout *layout = &self->layout;
    random_stream random = random_open(start->seed, STREAM_AGEING);
    if (self->config.mapping == MAPPING_IN_PLACE)
        return true;
    if (self->config.mapping == MAPPING_PAGE) {
        if (!add_aged_die(self, start))
            return false;
        for (uint32_t die = 0; die < layout->dies; die++)
            self->rank_shifts[die] = (uint32_t)random_below(&random, layout->starting_units_per_die);
        return age_die(self->aged_die, start, &random) && end_ageing(self->aged_die, rests);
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
    /* On demand, a die collects until it has two, and a paced one may be a block ahead. */
    enum { MOST_ON_DEMAND = 3 };
    const die_tables *tables = self->dies->started || !self->aged_die ? self->dies : self->aged_die->dies;
    return tables->pool.free_count > MOST_ON_DEMAND;
}
