#include "device_models/csrc/flash/ftl/policy_calls.h"

#include "common/csrc/fail.h"

#include <inttypes.h>
#include <stdlib.h>

/* The context is constant only to the policy. */
static uint64_t random_for_policy(const ssdtwin_context *context, uint64_t limit) {
    return random_below(&((running_policy *)context)->random, limit);
}

static void fail_for_policy(const ssdtwin_context *context, const char *message) {
    FAIL_INPUT(((const running_policy *)context)->error, "ftl.policy: %s", message ? message : "it gave up");
}

policy_memory policy_memory_of(const running_policy *policy) {
    const ssdtwin_context *context = &policy->context;
    const ssdtwin_policy *table = &policy->chosen.table;
    size_t blocks = (size_t)context->drive.dies * context->drive.blocks_per_die;
    return (policy_memory){{context->state, context->units, context->blocks},
                           {table->state_bytes, (size_t)table->bytes_per_unit * context->drive.units,
                            table->bytes_per_block * blocks}};
}

bool policy_start(ftl *self, const flash_start *start) {
    const flash_layout *layout = &self->layout;
    running_policy *policy = &self->policy;
    *policy = (running_policy){.context = {.drive = {.units = layout_units(layout) - layout->table_units,
                                                     .unit_bytes = layout->unit_bytes,
                                                     .dies = layout->dies,
                                                     .channels = layout->channels.value,
                                                     .blocks_per_die = layout->blocks_per_die,
                                                     .slots_per_block = layout->slots_per_block.value,
                                                     .write_streams = layout->write_streams,
                                                     .move_streams = layout->move_streams,
                                                     .handles = MAX(self->config.streams, 1),
                                                     .gc_choices = self->config.gc_choices},
                                           .parameters = start->plugin.parameters,
                                           .counters = policy->counters,
                                           .random_below = random_for_policy,
                                           .fail = fail_for_policy},
                               .chosen = policy_for(&self->config, start->plugin.table),
                               .plugin = start->plugin,
                               .random = random_open(start->seed, STREAM_VICTIMS),
                               .error = self->error};
    void **memories[POLICY_MEMORIES] = {&policy->context.state, &policy->context.units,
                                        &policy->context.blocks};
    policy_memory wanted = policy_memory_of(policy);
    if (!ftl_check_memory(self, wanted.size_bytes[0] + wanted.size_bytes[1] + wanted.size_bytes[2]))
        return false;
    /* Saving goes by words, so each is rounded up to one. */
    for (size_t each = 0; each < POLICY_MEMORIES; each++)
        if (wanted.size_bytes[each])
            *memories[each] =
                allocate(divide_up(wanted.size_bytes[each], sizeof(uint32_t)), sizeof(uint32_t), self->error);
    const ssdtwin_policy *table = policy_hooks(self);
    if (table->choose_write_die || table->choose_move_die)
        policy->dies = allocate(layout->dies, sizeof *policy->dies, self->error);
    if (table->start && self->error->kind == ERROR_NONE)
        table->start(&policy->context);
    return self->error->kind == ERROR_NONE;
}

void policy_free(running_policy *policy) {
    free(policy->context.state);
    free(policy->context.units);
    free(policy->context.blocks);
    free(policy->dies);
}

static bool is_of_map_table(const ftl *self, uint64_t unit) {
    return unit < self->layout.table_units;
}

static int32_t stream_of_slot(const ftl *self, uint64_t slot) {
    if (slot == NO_SLOT)
        return SSDTWIN_NO_STREAM;
    slot_place place = layout_place_of(&self->layout, slot);
    const die_tables *tables = &self->dies[place.die];
    if (!tables->started)
        return self->aged_die ? self->aged_die->dies[0].pool.streams[place.block] : 0;
    /* Data in the SLC cache is on its way to the stream that was chosen for it. */
    bool is_cached = tables->pool.is_slc[place.block] && tables->tags && tables->tags[place.block];
    return is_cached ? tables->tags[place.block][place.index].stream : tables->pool.streams[place.block];
}

uint32_t policy_place_write(ftl *self, uint64_t unit, uint32_t handle) {
    const ssdtwin_policy *plugin = self->policy.plugin.table;
    if (is_of_map_table(self, unit) || !policy_hooks(self)->place_write)
        return 0;
    bool needs_old_stream = plugin && plugin->place_write;
    ssdtwin_write write = {unit - self->layout.table_units, handle,
                           needs_old_stream ? stream_of_slot(self, ftl_slot_of(self, unit))
                                            : SSDTWIN_NO_STREAM};
    uint32_t stream = policy_hooks(self)->place_write(&self->policy.context, &write);
    if (stream < self->layout.write_streams)
        return stream;
    FAIL_INPUT(self->error,
               "ftl.policy: place_write returned stream %d for unit %" PRIu64
               "; return one from 0 to %u, or raise "
               "write_streams",
               (int32_t)stream, write.unit, self->layout.write_streams - 1);
    return 0;
}

static ssdtwin_block view_of_block(const ftl *self, uint32_t die, uint32_t block) {
    const block_pool *pool = &self->dies[die].pool;
    return (ssdtwin_block){die,
                           block,
                           die * pool->blocks + block,
                           pool->streams[block],
                           pool_valid_slots(pool, block),
                           pool->erases[block]};
}

uint32_t policy_place_move(ftl *self, uint32_t die, uint32_t index) {
    const die_tables *tables = &self->dies[die];
    uint64_t unit = owner_at(self, tables->owners[tables->victim], index);
    uint32_t first = self->layout.write_streams, count = self->layout.move_streams;
    if (!count)
        return 0;
    const ssdtwin_policy *plugin = self->policy.plugin.table;
    if (!policy_hooks(self)->place_move || (is_of_map_table(self, unit) && plugin && plugin->place_move))
        return first;
    uint32_t writer =
        tables->tags && tables->tags[tables->victim] ? tables->tags[tables->victim][index].writer : 0;
    ssdtwin_move move = {unit - self->layout.table_units, writer - (writer > 0),
                         view_of_block(self, die, tables->victim)};
    uint32_t stream = policy_hooks(self)->place_move(&self->policy.context, &move);
    if (stream - first < count)
        return stream;
    FAIL_INPUT(self->error,
               "ftl.policy: place_move returned stream %d for unit %" PRIu64
               "; return one from %u to %u, since "
               "the move streams follow the write streams",
               (int32_t)stream, move.unit, first, first + count - 1);
    return first;
}

/* Moved data must leave the other die the erased blocks that its own collection needs. */
static bool has_room_for_moves(const ftl *self, const die_tables *tables, uint32_t stream) {
    return tables->pool.free_count >= self->layout.reserved_blocks + (tables->open[stream].block == NO_BLOCK);
}

static int32_t choose_die(ftl *self, ssdtwin_die_choice choice, uint32_t set) {
    bool is_move = choice.victim_die >= 0, has_choice = false;
    if (is_of_map_table(self, choice.unit))
        return SSDTWIN_USUAL_DIE;
    for (uint32_t die = 0; die < self->layout.dies; die++) {
        const die_tables *tables = ftl_die(self, die);
        if (!tables)
            return SSDTWIN_USUAL_DIE;
        bool is_open = tables->set == set && ftl_can_take_more(self, die) &&
                       (!is_move || has_room_for_moves(self, tables, choice.stream));
        bool is_victims = (int32_t)die == choice.victim_die;
        self->policy.dies[die] =
            (ssdtwin_die){is_open || is_victims, tables->victim != NO_BLOCK, tables->valid_units,
                          tables->pool.free_count, tables->waiting_units};
        has_choice |= is_open && !is_victims;
    }
    if (!has_choice)
        return SSDTWIN_USUAL_DIE;
    choice.unit -= self->layout.table_units;
    choice.dies = self->policy.dies;
    const ssdtwin_policy *table = policy_hooks(self);
    int32_t die =
        (is_move ? table->choose_move_die : table->choose_write_die)(&self->policy.context, &choice);
    bool exists = (uint32_t)die < self->layout.dies;
    if (die == SSDTWIN_USUAL_DIE || (exists && choice.dies[die].is_allowed))
        return die;
    FAIL_INPUT(self->error,
               "ftl.policy: %s returned die %d for unit %" PRIu64
               ", which %s; return one that is_allowed, or -1",
               is_move ? "choose_move_die" : "choose_write_die", die, choice.unit,
               !exists                      ? "the drive does not have"
               : self->dies[die].set != set ? "belongs to another namespace"
                                            : "has no room");
    return SSDTWIN_USUAL_DIE;
}

int32_t policy_choose_write_die(ftl *self, uint64_t unit, uint32_t stream, uint32_t set) {
    return choose_die(self, (ssdtwin_die_choice){.unit = unit, .stream = stream, .victim_die = -1}, set);
}

int32_t policy_choose_move_die(ftl *self, uint64_t unit, uint32_t stream, uint32_t victim_die) {
    return choose_die(self,
                      (ssdtwin_die_choice){.unit = unit, .stream = stream, .victim_die = (int32_t)victim_die},
                      self->dies[victim_die].set);
}

bool policy_ask_to_collect(ftl *self, uint32_t die, bool is_idle, bool usual) {
    const die_tables *tables = &self->dies[die];
    bool has_victim = tables->victim != NO_BLOCK;
    uint32_t block = has_victim ? tables->victim : pool_emptiest(&tables->pool, false);
    if (!has_victim && (block == NO_BLOCK || tables->pool.valid[block] > layout_most_valid(&self->layout)))
        return false;
    ssdtwin_collection view = {die,
                               tables->valid_units,
                               tables->pool.free_count,
                               self->layout.reserved_blocks,
                               pool_valid_slots(&tables->pool, block),
                               has_victim,
                               is_idle,
                               usual};
    return policy_hooks(self)->should_collect(&self->policy.context, &view);
}

uint32_t policy_choose_victim(ftl *self, uint32_t die, uint32_t emptiest) {
    const block_pool *pool = &self->dies[die].pool;
    ssdtwin_blocks view = {die,          emptiest,     layout_most_valid(&self->layout),
                           pool->seals,  pool->valid,  pool->sealed_at,
                           pool->erases, pool->streams};
    uint32_t block = policy_hooks(self)->choose_victim(&self->policy.context, &view);
    if (block < pool->blocks && SSDTWIN_IS_CANDIDATE(&view, block))
        return self->error->kind == ERROR_NONE ? block : NO_BLOCK;
    FAIL_INPUT(self->error,
               "ftl.policy: choose_victim returned block %d on die %u, which %s; return a candidate",
               (int32_t)block, die,
               block >= pool->blocks         ? "the die does not have"
               : pool_is_sealed(pool, block) ? "has too little stale data"
                                             : "is erased or still open");
    return NO_BLOCK;
}

uint32_t policy_choose_operation(ftl *self, const ssdtwin_operations *operations) {
    uint32_t position = policy_hooks(self)->choose_operation(&self->policy.context, operations);
    if (position < operations->count)
        return position;
    FAIL_INPUT(self->error,
               "ftl.policy: choose_operation returned %d on die %u; return a position from 0 to %u",
               (int32_t)position, operations->die, operations->count - 1);
    return operations->usual;
}

void policy_on_open(ftl *self, uint32_t die, uint32_t block) {
    if (policy_hooks(self)->on_open) {
        ssdtwin_block view = view_of_block(self, die, block);
        policy_hooks(self)->on_open(&self->policy.context, &view);
    }
}

void policy_on_collect(ftl *self, uint32_t die) {
    if (policy_hooks(self)->on_collect) {
        ssdtwin_block view = view_of_block(self, die, self->dies[die].victim);
        policy_hooks(self)->on_collect(&self->policy.context, &view);
    }
}

void policy_on_discard(ftl *self, uint64_t first_unit, uint64_t end_unit) {
    first_unit = MAX(first_unit, self->layout.table_units);
    if (policy_hooks(self)->on_discard && first_unit < end_unit)
        policy_hooks(self)->on_discard(&self->policy.context, first_unit - self->layout.table_units,
                                       end_unit - first_unit);
}
