/*
 * Remembers which process queued each recent request. The kernel often issues a request from one of its own
 * threads, and the process that matters is the one that asked for it.
 */
#pragma once

#include "common/csrc/random.h"
#include "traces/csrc/trace_file.h"

#include <string.h>

enum { SUBMITTER_SETS = 1 << 12, SUBMITTERS_IN_A_SET = 8 };

/* Newest first. */
typedef struct {
    struct {
        uint32_t tag, process;
    } entries[SUBMITTERS_IN_A_SET];
} submitter_set;

/* Notes a queue event, or gives an issue the process of the latest one that began at its offset. */
static inline void credit_submitter(submitter_set *sets, trace_event *seen) {
    if (seen->action > TRACE_QUEUE || seen->request.op >= OP_FLUSH)
        return;
    uint64_t hash = mix_bits(seen->request.offset_bytes + ((uint64_t)seen->request.device << 40) + seen->request.op);
    submitter_set *set = &sets[hash % SUBMITTER_SETS];
    uint32_t tag = (uint32_t)(hash >> 32) | 1;
    if (seen->action == TRACE_QUEUE) {
        memmove(set->entries + 1, set->entries, sizeof set->entries - sizeof *set->entries);
        set->entries[0].tag = tag;
        set->entries[0].process = seen->process;
        return;
    }
    for (size_t index = 0; index < SUBMITTERS_IN_A_SET; index++)
        if (set->entries[index].tag == tag) {
            seen->process = set->entries[index].process;
            return;
        }
}
