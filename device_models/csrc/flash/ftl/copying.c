#include "device_models/csrc/flash/ftl/copying.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/ftl/policy_calls.h"
#include "device_models/csrc/flash/ftl/reclaim_units.h"
#include "device_models/csrc/flash/ftl/relocation.h"

#include <string.h>

/* NULL for NULL, and on failure. */
static void *copy_of(const void *items, size_t count, size_t item_bytes, error_report *error) {
    void *copy = items ? allocate(count, item_bytes, error) : NULL;
    return copy ? memcpy(copy, items, count * item_bytes) : NULL;
}

#define COPY_OF(items, count) copy_of(items, count, sizeof *(items), self->error)

static void copy_die(const ftl *self, die_tables *tables, const die_tables *from) {
    const flash_layout *layout = &self->layout;
    uint32_t blocks = layout->blocks_per_die, slots = layout->slots_per_block.value;
    *tables = *from;
    block_pool *pool = &tables->pool;
    pool->valid = COPY_OF(pool->valid, blocks);
    pool->group_least = COPY_OF(pool->group_least, divide_up(blocks, BLOCKS_PER_GROUP));
    pool->erases = COPY_OF(pool->erases, blocks);
    pool->sealed_at = COPY_OF(pool->sealed_at, blocks);
    pool->is_slc = COPY_OF(pool->is_slc, blocks);
    pool->streams = COPY_OF(pool->streams, blocks);
    pool->free_ring = COPY_OF(pool->free_ring, blocks);
    tables->open = COPY_OF(from->open, layout_slc_stream(layout) + 1);
    tables->streaks = COPY_OF(from->streaks, layout_slc_stream(layout) + 1);
    tables->staged = COPY_OF(from->staged, staging_words(layout));
    tables->owners = copy_of(from->owners, blocks, sizeof(void *), self->error);
    for (uint32_t block = 0; tables->owners && block < blocks; block++)
        tables->owners[block] =
            copy_of(from->owners[block], slots, number_bytes(self->map.is_wide), self->error);
    tables->tags = copy_of(from->tags, blocks, sizeof(slot_tag *), self->error);
    for (uint32_t block = 0; tables->tags && block < blocks; block++)
        tables->tags[block] = COPY_OF(from->tags[block], slots);
}

static void copy_reclaim_units(const flash_layout *layout, reclaim_units *units, const reclaim_units *from) {
    size_t dies = layout->dies, sets = layout->set_count;
    units->opened = from->opened;
    memcpy(units->open, from->open, sets * layout->write_streams * sizeof *from->open);
    memcpy(units->last_group, from->last_group, sets * sizeof *from->last_group);
    memcpy(units->filled, from->filled, dies * layout->write_streams * sizeof *from->filled);
    memcpy(units->of_blocks, from->of_blocks, dies * layout->blocks_per_die * sizeof *from->of_blocks);
}

static void copy_policy(running_policy *policy, const running_policy *from) {
    policy->random = from->random;
    policy->context.clock = from->context.clock;
    policy_memory own = policy_memory_of(policy), original = policy_memory_of(from);
    for (size_t each = 0; each < POLICY_MEMORIES; each++)
        if (own.size_bytes[each])
            memcpy(own.data[each], original.data[each], own.size_bytes[each]);
}

bool ftl_copy_tables(ftl *self, const ftl *original) {
    if (!ftl_check_memory(self, original->owners_bytes + unit_map_bytes(&original->map)))
        return false;
    size_t position = 0;
    for (map_cell cell; (cell = unit_map_next(&original->map, &position)).entry;)
        if (!unit_map_set(&self->map, cell.unit, cell.entry, self->error))
            return false;
    for (uint32_t die = 0; die < self->layout.dies; die++)
        copy_die(self, &self->dies[die], &original->dies[die]);
    if (self->reclaim)
        copy_reclaim_units(&self->layout, self->reclaim, original->reclaim);
    copy_policy(&self->policy, &original->policy);
    self->owners_bytes = original->owners_bytes;
    self->bytes_since_burst = original->bytes_since_burst;
    self->dies_in_burst = original->dies_in_burst;
    self->turns_of_burst = original->turns_of_burst;
    return self->error->kind == ERROR_NONE;
}
