/*
 * Drops issues that the kernel repeated because the driver was busy.
 *
 * Two issues of one range are two requests if both complete, and one if only one does. So issues wait in a
 * window while completions are matched to them, newest first. One that leaves the window unmatched, after a
 * later duplicate has completed, was a first attempt. So was one that was requeued and then issued again.
 */
#pragma once

#include "traces/csrc/trace_file.h"

/* A busy driver is tried again within milliseconds. A duplicate from long before only lost its completion. */
enum { REISSUE_WINDOW = 1 << 16, MAX_REISSUE_GAP_NS = 100000000 };

typedef struct {
    block_request request;
    union {
        uint64_t older;     /* the number of the next unmatched issue in its hash chain */
        int64_t latency_ns; /* once it has completed, and so left the chain */
    };
    uint32_t process;
    bool completed, requeued, superseded;
} held_issue;

typedef struct {
    held_issue *ring;
    uint64_t *chains;
    uint64_t first, end; /* issues are numbered from 1 */
    uint64_t completions, completions_without_issue, issues_without_completion;
} reissue_filter;

bool reissue_filter_init(reissue_filter *filter, error_report *error);
void reissue_filter_free(reissue_filter *filter);
void reissue_filter_prefetch(const reissue_filter *filter, const block_request *coming);
void reissue_filter_push(reissue_filter *filter, const trace_event *seen);
/* Takes the oldest issue, and returns false if it was only a first attempt. The latency is -1 if no
 * completion was matched. */
bool reissue_filter_pop(reissue_filter *filter, block_request *request, request_detail *detail);

static inline size_t reissue_filter_count(const reissue_filter *filter) {
    return filter->end - filter->first;
}
