#include "device_models/csrc/flash/ftl/frontiers.h"

#include "device_models/csrc/flash/ftl/policy_calls.h"

/* A stream that has long had no data gives up its block, which is then the next to be erased. */
static void close_unused_streams(const ftl *self, die_tables *tables) {
    enum { IDLE_PARTS = 8 };
    block_pool *pool = &tables->pool;
    for (frontier *open = tables->open; open < tables->open + self->layout.write_streams; open++) {
        if (open->block != NO_BLOCK && !pool_valid_slots(pool, open->block) &&
            pool_age(pool, open->block) > pool->blocks / IDLE_PARTS) {
            pool_seal(pool, open->block);
            *open = (frontier){.block = NO_BLOCK};
        }
    }
}

bool open_block(ftl *self, uint32_t die, uint32_t stream) {
    die_tables *tables = &self->dies[die];

    bool is_slc = stream == layout_slc_stream(&self->layout);
    uint32_t block = ftl_take_free_block(self, tables);
    if (UNLIKELY(self->layout.write_streams > 1) && !self->is_aged_die) {
        close_unused_streams(self, tables);
        /* Until it is sealed, a block's age counts from its opening. */
        tables->pool.sealed_at[block] = tables->pool.seals;
    }
    tables->open[stream] = (frontier){.block = block};
    tables->pool.is_slc[block] = is_slc;
    tables->pool.streams[block] = is_slc ? 0 : (uint8_t)stream;
    tables->slc_blocks += is_slc;
    if (!ftl_clear_owners(self, die, block))
        return false;
    if (!is_slc)
        policy_on_open(self, die, block);
    return true;
}
