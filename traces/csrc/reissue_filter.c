#include "traces/csrc/reissue_filter.h"

#include "common/csrc/fail.h"
#include "common/csrc/random.h"

#include <stdlib.h>

bool reissue_filter_init(reissue_filter *filter, error_report *error) {
    *filter = (reissue_filter){.first = 1, .end = 1};
    filter->ring = allocate(REISSUE_WINDOW, sizeof *filter->ring, error);
    filter->chains = allocate(REISSUE_WINDOW, sizeof *filter->chains, error);
    return filter->ring && filter->chains;
}

void reissue_filter_free(reissue_filter *filter) {
    free(filter->ring);
    free(filter->chains);
}

static uint64_t *chain_of(const reissue_filter *filter, const block_request *request) {
    /* An append completes at another address than it was issued with. */
    uint64_t offset_bytes = request->flags & REQUEST_APPEND ? 0 : request->offset_bytes;
    uint64_t key =
        offset_bytes + (request->size_bytes << 29) + ((uint64_t)request->device << 2) + request->op;
    return &filter->chains[mix_bits(key) % REISSUE_WINDOW];
}

void reissue_filter_prefetch(const reissue_filter *filter, const block_request *coming) {
    prefetch(chain_of(filter, coming));
}

static held_issue *issue_numbered(const reissue_filter *filter, uint64_t number) {
    return &filter->ring[number % REISSUE_WINDOW];
}

/* The link, from `link` on, that leads to the newest unmatched duplicate of a request; NULL if there is none.
 */
static uint64_t *find_duplicate(const reissue_filter *filter, uint64_t *link, const block_request *request) {
    for (; *link >= filter->first; link = &issue_numbered(filter, *link)->older) {
        const block_request *held = &issue_numbered(filter, *link)->request;
        if (held->offset_bytes == request->offset_bytes && held->size_bytes == request->size_bytes &&
            held->device == request->device && held->op == request->op)
            return link;
    }
    return NULL;
}

/* The oldest unmatched append of that size, of the zone that begins nearest below the completion. */
static uint64_t *find_append(const reissue_filter *filter, uint64_t *link, const block_request *done) {
    uint64_t *best = NULL, zone_bytes = 0;
    for (; *link >= filter->first; link = &issue_numbered(filter, *link)->older) {
        const block_request *held = &issue_numbered(filter, *link)->request;
        if (held->flags & REQUEST_APPEND && held->size_bytes == done->size_bytes &&
            held->device == done->device && held->offset_bytes >= zone_bytes &&
            held->offset_bytes <= done->offset_bytes) {
            best = link;
            zone_bytes = held->offset_bytes;
        }
    }
    return best;
}

static void match_completion(const reissue_filter *filter, uint64_t *link, const block_request *request) {
    held_issue *issue = issue_numbered(filter, *link);
    issue->completed = true;
    issue->request.flags |= request->flags & REQUEST_BACKGROUND;
    *link = issue->older;
    issue->latency_ns = request->time_ns - issue->request.time_ns;
    /* Appends that are alike are not repeats. */
    while (!(request->flags & REQUEST_APPEND) && (link = find_duplicate(filter, link, request))) {
        held_issue *earlier = issue_numbered(filter, *link);
        if (earlier->superseded || issue->request.time_ns - earlier->request.time_ns > MAX_REISSUE_GAP_NS)
            break;
        earlier->superseded = true;
        link = &earlier->older;
        issue = earlier;
    }
}

void reissue_filter_push(reissue_filter *filter, const trace_event *seen) {
    uint64_t *chain = chain_of(filter, &seen->request);
    bool ends_an_append = UNLIKELY(seen->request.flags & REQUEST_APPEND) && seen->action == TRACE_COMPLETE;
    uint64_t *link = (ends_an_append ? find_append : find_duplicate)(filter, chain, &seen->request);
    held_issue *duplicate = link ? issue_numbered(filter, *link) : NULL;
    if (seen->action == TRACE_ISSUE) {
        if (duplicate && duplicate->requeued) {
            duplicate->superseded = true;
            *link = duplicate->older;
        }
        *issue_numbered(filter, filter->end) =
            (held_issue){.request = seen->request, .older = *chain, .process = seen->process};
        *chain = filter->end++;
    } else if (duplicate && seen->action == TRACE_REQUEUE) {
        duplicate->requeued = true;
    } else if (duplicate && seen->action == TRACE_COMPLETE) {
        match_completion(filter, link, &seen->request);
    }
    if (seen->action == TRACE_COMPLETE && seen->request.op != OP_FLUSH) {
        filter->completions++;
        filter->completions_without_issue += !duplicate;
    }
}

bool reissue_filter_pop(reissue_filter *filter, block_request *request, request_detail *detail) {
    const held_issue *oldest = issue_numbered(filter, filter->first++);
    *request = oldest->request;
    *detail = (request_detail){oldest->completed ? oldest->latency_ns : -1, oldest->process};
    filter->issues_without_completion += !oldest->completed && !oldest->superseded && request->op != OP_FLUSH;
    return oldest->completed || !oldest->superseded;
}
