#include "traces/csrc/describing/footprint.h"

#include "common/csrc/fail.h"
#include "common/csrc/random.h"

#include <sys/mman.h>

/* A table is at most half full, so it is exact up to 524,288 regions of 256 KiB, in 16 MiB. */
enum { FIRST_SLOTS = 1 << 10, MOST_SLOTS = 1 << 20, REGION_BLOCKS = 64, PLACE_SHIFT = 46 };

static uint64_t key_of(uint32_t place, uint64_t block) {
    return (uint64_t)place << PLACE_SHIFT | block / REGION_BLOCKS;
}

/* The mix leaves 0 as it is, which would put the much used start of the first device in every sample. */
static uint64_t hash_of(uint64_t key) {
    return mix_bits(~key);
}

static touched_region *home_of(const region_set *set, uint64_t hash) {
    return &set->slots[(hash >> 40) & (set->slot_count - 1)];
}

static touched_region *slot_of(const region_set *set, uint64_t key, uint64_t hash) {
    touched_region *slot = home_of(set, hash);
    while (slot->blocks && slot->key != key)
        slot = slot + 1 < set->slots + set->slot_count ? slot + 1 : set->slots;
    return slot;
}

static void free_slots(region_set *set) {
    if (set->slots)
        munmap(set->slots, set->slot_count * sizeof *set->slots);
}

/* Doubles the table, or halves the sample if the table is at its limit. */
static bool make_room(region_set *set, error_report *error) {
    region_set next = {.slot_count = MIN(MAX(2 * set->slot_count, FIRST_SLOTS), MOST_SLOTS),
                       .skip_mask = set->slot_count == MOST_SLOTS ? 2 * set->skip_mask + 1 : 0};
    next.slots = allocate_scattered(next.slot_count * sizeof *next.slots, error);
    if (!next.slots)
        return false;
    for (size_t index = 0; index < set->slot_count; index++) {
        touched_region region = set->slots[index];
        uint64_t hash = hash_of(region.key);
        if (region.blocks && !(hash & next.skip_mask)) {
            *slot_of(&next, region.key, hash) = region;
            next.used++;
        }
    }
    free_slots(set);
    *set = next;
    return true;
}

/* True if that added a block to the set. */
static bool mark(region_set *set, touched_region region, uint64_t hash) {
    if (hash & set->skip_mask)
        return false;
    touched_region *slot = slot_of(set, region.key, hash);
    uint64_t before = slot->blocks;
    set->used += !before;
    *slot = (touched_region){region.key, before | region.blocks};
    return slot->blocks != before;
}

static bool keep_sparse(region_set *set, error_report *error) {
    return 2 * set->used <= set->slot_count || make_room(set, error);
}

bool footprint_init(footprint *self, error_report *error) {
    *self = (footprint){0};
    return make_room(&self->by_op[OP_READ], error) && make_room(&self->by_op[OP_WRITE], error) &&
           make_room(&self->touched, error);
}

void footprint_free(footprint *self) {
    free_slots(&self->by_op[OP_READ]);
    free_slots(&self->by_op[OP_WRITE]);
    free_slots(&self->touched);
}

void footprint_prefetch(const footprint *self, const block_request *request, uint32_t place) {
    uint64_t hash = hash_of(key_of(place, request->offset_bytes / FOOTPRINT_BLOCK_BYTES));
    if (hash & self->by_op[request->op].skip_mask)
        return;
    prefetch(home_of(&self->by_op[request->op], hash));
    prefetch(home_of(&self->touched, hash));
}

bool footprint_add(footprint *self, const block_request *request, uint32_t place, error_report *error) {
    region_set *own = &self->by_op[request->op];
    uint64_t end = divide_up(request->offset_bytes + request->size_bytes, FOOTPRINT_BLOCK_BYTES);
    for (uint64_t block = request->offset_bytes / FOOTPRINT_BLOCK_BYTES, count = 0; block < end;
         block += count) {
        count = MIN(end - block, REGION_BLOCKS - block % REGION_BLOCKS);
        touched_region region = {key_of(place, block), UINT64_MAX >> (REGION_BLOCKS - count)
                                                                         << block % REGION_BLOCKS};
        uint64_t hash = hash_of(region.key);
        /* The union is the larger set, so it skips whatever this one skips. */
        if (!mark(own, region, hash))
            continue;
        mark(&self->touched, region, hash);
        if (!keep_sparse(own, error) || !keep_sparse(&self->touched, error))
            return false;
    }
    return true;
}

/* The estimator of Horvitz and Thompson, for regions that are each kept with the same chance. */
static footprint_estimate estimate_of(const region_set *set) {
    uint64_t sum = 0, square_sum = 0;
    for (size_t index = 0; index < set->slot_count; index++) {
        uint64_t blocks = (uint64_t)__builtin_popcountll(set->slots[index].blocks);
        sum += blocks;
        square_sum += blocks * blocks;
    }
    double weight = (double)set->skip_mask + 1;
    return (footprint_estimate){(double)sum * weight, (double)square_sum * weight * (weight - 1)};
}

void footprint_total(const footprint *self, workload_survey *survey) {
    survey->read = estimate_of(&self->by_op[OP_READ]);
    survey->written = estimate_of(&self->by_op[OP_WRITE]);
    survey->touched = estimate_of(&self->touched);
    for (size_t index = 0; index < self->touched.slot_count; index++) {
        touched_region region = self->touched.slots[index];
        if (region.blocks)
            survey->devices[region.key >> PLACE_SHIFT].touched_blocks +=
                (uint64_t)__builtin_popcountll(region.blocks);
    }
}
