/*
 * Remembers which process queued each recent request. The kernel often issues a request from one of its own
 * threads, and the process that matters is the one that asked for it.
 */
#pragma once

#include "common/csrc/random.h"
#include "traces/csrc/trace_file.h"

enum { REMEMBERED_SUBMITTERS = 1 << 14, SUBMITTER_CHAINS = 1 << 13 };

typedef struct {
    uint64_t older; /* the number of the next in its hash chain */
    uint32_t tag, process;
} submitter;

typedef struct {
    submitter ring[REMEMBERED_SUBMITTERS];
    uint64_t chains[SUBMITTER_CHAINS];
    uint64_t count; /* they are numbered from 1 */
} submitter_log;

/* Notes a queue event, or gives an issue the process of the latest one that began at its offset. */
static inline void credit_submitter(submitter_log *log, trace_event *seen) {
    const block_request *request = &seen->request;
    if (seen->action > TRACE_QUEUE || request->op >= OP_FLUSH)
        return;
    uint64_t hash = mix_bits(request->offset_bytes + ((uint64_t)request->device << 40) + request->op);
    uint64_t *chain = &log->chains[hash % SUBMITTER_CHAINS];
    uint32_t tag = (uint32_t)(hash >> 32);
    if (seen->action == TRACE_QUEUE) {
        log->ring[++log->count % REMEMBERED_SUBMITTERS] = (submitter){*chain, tag, seen->process};
        *chain = log->count;
        return;
    }
    for (uint64_t number = *chain; number && log->count - number < REMEMBERED_SUBMITTERS;) {
        const submitter *queued = &log->ring[number % REMEMBERED_SUBMITTERS];
        if (queued->tag == tag) {
            seen->process = queued->process;
            return;
        }
        number = queued->older;
    }
}
