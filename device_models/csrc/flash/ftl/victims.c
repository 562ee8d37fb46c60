#include "device_models/csrc/flash/ftl/victims.h"

#include "device_models/csrc/flash/ftl/routing.h"

static bool is_worth_collecting(const ftl *self, const block_pool *pool, uint32_t block) {
    /* A block that is not sealed has a count above any limit. */
    return pool->valid[block] <= layout_most_valid(&self->layout);
}

bool has_victim(const ftl *self, const block_pool *pool) {
    uint32_t emptiest = pool_emptiest(pool, false);
    return emptiest != NO_BLOCK && is_worth_collecting(self, pool, emptiest);
}

void note_loss(die_tables *tables, uint32_t block) {
    loss_streak *streak = &tables->streaks[tables->pool.streams[block]];
    if (pool_is_sealed(&tables->pool, block))
        *streak = (loss_streak){block, streak->block == block ? streak->losses + 1 : 1};
}

/* A log's oldest block passes through every degree of fullness, and will be empty before long. */
static bool is_draining(const ftl *self, const die_tables *tables, uint32_t block) {
    enum { DRAINED_PARTS = 8 };
    const loss_streak *streak = &tables->streaks[tables->pool.streams[block]];
    return streak->block == block && tables->pool.valid[block] &&
           streak->losses > self->layout.slots_per_block.value / DRAINED_PARTS;
}

/* To copy such a block would charge a log for its neighbours' collection. Each stream has at most one. */
static uint32_t emptiest_unless_draining(const ftl *self, die_tables *tables, uint32_t emptiest) {
    if (!is_draining(self, tables, emptiest))
        return emptiest;
    block_pool *pool = &tables->pool;
    pool_withdraw(pool, emptiest);
    uint32_t next = pool_emptiest(pool, self->config.wear_levelling != LEVELLING_NONE);
    next = next != NO_BLOCK && is_worth_collecting(self, pool, next)
               ? emptiest_unless_draining(self, tables, next)
               : emptiest;
    pool_reinstate(pool, emptiest);
    return next;
}

uint32_t victim_by_policy(ftl *self, uint32_t die) {
    const block_pool *pool = &self->dies[die].pool;
    uint32_t emptiest = pool_emptiest(pool, self->config.wear_levelling != LEVELLING_NONE);
    if (emptiest == NO_BLOCK || !is_worth_collecting(self, pool, emptiest))
        return NO_BLOCK;
    if (UNLIKELY(self->dies[die].streaks))
        emptiest = emptiest_unless_draining(self, &self->dies[die], emptiest);
    uint32_t begun = self->reclaim ? reclaim_unit_next_victim(self, die) : NO_BLOCK;
    return begun == NO_BLOCK ? policy_choose_victim(self, die, emptiest) : begun;
}

uint32_t victim_for_wear(const ftl *self, uint32_t die) {
    const block_pool *pool = &self->dies[die].pool;
    uint32_t least_worn = NO_BLOCK, most_erases = 0;
    for (uint32_t block = 0; block < pool->blocks; block++) {
        most_erases = MAX(most_erases, pool->erases[block]);
        if (pool_is_sealed(pool, block) &&
            (least_worn == NO_BLOCK || pool->erases[block] < pool->erases[least_worn]))
            least_worn = block;
    }
    return least_worn != NO_BLOCK && most_erases - pool->erases[least_worn] > self->config.wear_gap
               ? least_worn
               : NO_BLOCK;
}

uint32_t victim_in_slc_cache(const ftl *self, uint32_t die) {
    const die_tables *tables = &self->dies[die];
    const block_pool *pool = &tables->pool;
    /* Every pause of the host asks this of every die, and mostly the cache holds only its open block. */
    if (tables->slc_blocks <= (tables->open[layout_slc_stream(&self->layout)].block != NO_BLOCK))
        return NO_BLOCK;
    uint32_t oldest = NO_BLOCK;
    for (uint32_t block = 0; block < pool->blocks; block++)
        if (pool->is_slc[block] && pool_is_sealed(pool, block) &&
            (oldest == NO_BLOCK || pool_age(pool, block) > pool_age(pool, oldest)))
            oldest = block;
    return oldest;
}
