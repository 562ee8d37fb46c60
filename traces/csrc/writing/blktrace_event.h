/* One event of a request as a binary blktrace record. */
#pragma once

#include "traces/csrc/formats/blktrace_record.h"
#include "traces/csrc/reader.h"

/* The caller fills in the sequence number, the device and the pid. */
static inline blktrace_record_v7 blktrace_event_of(trace_action action, const block_request *request) {
    static const uint32_t ACTIONS[] = {[TRACE_QUEUE] = ACTION_QUEUE | CATEGORY_QUEUE,
                                       [TRACE_ISSUE] = ACTION_ISSUE | CATEGORY_ISSUE,
                                       [TRACE_COMPLETE] = ACTION_COMPLETE | CATEGORY_COMPLETE,
                                       [TRACE_REQUEUE] = ACTION_REQUEUE};
    static const uint32_t OPS[] = {[OP_READ] = CATEGORY_READ,
                                   [OP_WRITE] = CATEGORY_WRITE,
                                   [OP_DISCARD] = CATEGORY_WRITE | CATEGORY_DISCARD,
                                   [OP_FLUSH] = CATEGORY_WRITE | CATEGORY_FLUSH};
    return (blktrace_record_v7){.magic = BLKTRACE_MAGIC | 7,
                                .time_ns = (uint64_t)request->time_ns,
                                .sector = request->offset_bytes / SECTOR_BYTES,
                                .size_bytes = (uint32_t)request->size_bytes,
                                .action = ACTIONS[action] | OPS[request->op] |
                                          (request->flags & REQUEST_PREFLUSH ? CATEGORY_FLUSH : 0) |
                                          (request->flags & REQUEST_FUA ? CATEGORY_FUA : 0) |
                                          (request->flags & REQUEST_BACKGROUND ? CATEGORY_AHEAD : 0)};
}
