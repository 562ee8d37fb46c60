/*
 * Counts the distinct blocks that are read, written, and touched at all.
 *
 * Each of the three is a hash table of regions of 64 blocks, with a bit for each block. A table that reaches
 * its limit drops the half of its regions whose hash ends in 1, and ignores those from then on; the next
 * time, those that end in 10. It then holds a uniform sample of the regions, each with all of its bits, which
 * gives both an estimate without bias and that estimate's variance.
 */
#pragma once

#include "traces/csrc/describing/workload.h"

typedef struct {
    uint64_t key, blocks; /* no blocks: a free slot */
} touched_region;

typedef struct {
    touched_region *slots;
    size_t slot_count, used;
    uint64_t skip_mask; /* a region is kept if its hash has none of these bits */
} region_set;

typedef struct {
    region_set by_op[2], touched;
} footprint;

bool footprint_init(footprint *self, error_report *error);
void footprint_free(footprint *self);

/* Both take a read or a write, and its device's place in the survey. */
void footprint_prefetch(const footprint *self, const block_request *request, uint32_t place);
bool footprint_add(footprint *self, const block_request *request, uint32_t place, error_report *error);

void footprint_total(const footprint *self, workload_survey *survey);
