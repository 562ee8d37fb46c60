/*
 * Remembers which process queued each recent request. The kernel often issues a request from one of its own
 * threads, and the process that matters is the one that asked for it.
 */
#pragma once

#include "common/csrc/random.h"
#include "traces/csrc/trace_file.h"

enum { SUBMITTER_SETS = 1 << 12, SUBMITTERS_IN_A_SET = 7 };

/* A new entry takes the place of the oldest. */
typedef struct {
    uint32_t tags[SUBMITTERS_IN_A_SET], processes[SUBMITTERS_IN_A_SET];
    uint64_t added;
} submitter_set;

/* Notes a queue event, or gives an issue the process of the latest one that began at its offset. */
static inline void credit_submitter(submitter_set *sets, trace_event *seen) {
    if (seen->action > TRACE_QUEUE || seen->request.op >= OP_FLUSH)
        return;
    uint64_t hash = mix_bits(seen->request.offset_bytes + ((uint64_t)seen->request.device << 40) + seen->request.op);
    submitter_set *set = &sets[hash % SUBMITTER_SETS];
    uint32_t tag = (uint32_t)(hash >> 32) | 1;
    size_t place = SUBMITTERS_IN_A_SET;
    for (size_t index = 0; index < SUBMITTERS_IN_A_SET; index++)
        place = set->tags[index] == tag ? index : place;
    if (seen->action == TRACE_ISSUE) {
        seen->process = place < SUBMITTERS_IN_A_SET ? set->processes[place] : seen->process;
        return;
    }
    place = place < SUBMITTERS_IN_A_SET ? place : set->added++ % SUBMITTERS_IN_A_SET;
    set->tags[place] = tag;
    set->processes[place] = seen->process;
}
