/* RAID-0. The chunks of a request that fall on one member lie side by side there, and go as one request. */
#include "common/csrc/fail.h"
#include "common/csrc/slab.h"
#include "device_models/csrc/device_ops.h"

#include <stdlib.h>

typedef struct {
    block_request request;
    uint64_t tag;
    uint32_t parts_pending;
} striped_request;

typedef struct {
    device base;
    uint64_t chunk_bytes;
    slab records;
    uint32_t member_count;
    device *members[];
} raid;

/* How much of the array below `offset_bytes` lies on a member. */
static uint64_t bytes_below(const raid *self, uint32_t member, uint64_t offset_bytes) {
    uint64_t stripe_bytes = self->chunk_bytes * self->member_count;
    uint64_t into_stripe = offset_bytes % stripe_bytes, chunk_start = member * self->chunk_bytes;
    return offset_bytes / stripe_bytes * self->chunk_bytes +
           (into_stripe > chunk_start ? MIN(into_stripe - chunk_start, self->chunk_bytes) : 0);
}

static block_request share_of(const raid *self, uint32_t member, block_request request) {
    uint64_t end_bytes = bytes_below(self, member, request.offset_bytes + request.size_bytes);
    request.offset_bytes = bytes_below(self, member, request.offset_bytes);
    request.size_bytes = end_bytes - request.offset_bytes;
    return request;
}

static bool raid_submit(device *drive, const block_request *request, uint64_t tag) {
    raid *self = (raid *)drive;
    striped_request *whole = slab_take(&self->records, &drive->error);
    if (!whole)
        return false;
    *whole = (striped_request){.request = *request, .tag = tag};
    for (uint32_t member = 0; member < self->member_count; member++) {
        block_request part = share_of(self, member, *request);
        if (!part.size_bytes && (request->op == OP_FLUSH || request->flags & REQUEST_PREFLUSH))
            part.op = OP_FLUSH;
        else if (!part.size_bytes)
            continue;
        /* No member has an event before the array's time, so its clock can jump there. */
        self->members[member]->now_ns = drive->now_ns;
        whole->parts_pending++;
        if (!device_submit(self->members[member], &part, (uintptr_t)whole, &drive->error))
            return false;
    }
    return true;
}

static device *soonest_member(const raid *self, int64_t *event_ns) {
    device *soonest = NULL;
    *event_ns = NEVER_NS;
    for (uint32_t member = 0; member < self->member_count; member++) {
        int64_t next_ns = device_next_event_ns(self->members[member]);
        if (next_ns < *event_ns) {
            *event_ns = next_ns;
            soonest = self->members[member];
        }
    }
    return soonest;
}

static int64_t raid_next_event_ns(const device *drive) {
    int64_t event_ns = 0;
    soonest_member((const raid *)drive, &event_ns);
    return event_ns;
}

static bool raid_advance(device *drive, int64_t until_ns, device_completion *completion) {
    raid *self = (raid *)drive;
    int64_t event_ns = 0;
    for (device *member; (member = soonest_member(self, &event_ns)) && event_ns <= until_ns;) {
        drive->now_ns = event_ns;
        advance_result result = device_advance(member, event_ns, completion, &drive->error);
        if (result == ADVANCE_FAILED)
            return false;
        if (result == ADVANCE_REACHED)
            continue;
        striped_request *whole =
            (striped_request *)(uintptr_t)completion->tag; // NOLINT(performance-no-int-to-ptr)
        if (--whole->parts_pending)
            continue;
        /* The request takes the latency breakdown of its slowest part. */
        completion->request = whole->request;
        completion->tag = whole->tag;
        slab_give(&self->records, whole);
        return true;
    }
    return false;
}

static bool raid_preload(device *drive, uint64_t offset_bytes, uint64_t size_bytes) {
    raid *self = (raid *)drive;
    for (uint32_t member = 0; member < self->member_count; member++) {
        block_request part =
            share_of(self, member, (block_request){.offset_bytes = offset_bytes, .size_bytes = size_bytes});
        if (part.size_bytes &&
            !device_preload(self->members[member], part.offset_bytes, part.size_bytes, &drive->error))
            return false;
    }
    return true;
}

static void raid_close(device *drive) {
    slab_free(&((raid *)drive)->records);
    free(drive);
}

device *raid_open(device *const *members, uint32_t member_count, uint64_t chunk_bytes, error_report *error) {
    static const device_ops ops = {
        raid_submit, raid_next_event_ns, raid_advance, raid_close, raid_preload, NULL, NULL};
    raid *self = allocate(1, sizeof *self + member_count * sizeof(device *), error);
    if (!self)
        return NULL;
    *self = (raid){.base = {.ops = &ops, .backlog = REORDERED_BACKLOG},
                   .chunk_bytes = chunk_bytes,
                   .records.record_bytes = sizeof(striped_request),
                   .member_count = member_count};
    uint64_t smallest_bytes = UINT64_MAX;
    for (uint32_t member = 0; member < member_count; member++) {
        self->members[member] = members[member];
        self->base.queue_depth += members[member]->queue_depth;
        smallest_bytes = MIN(smallest_bytes, members[member]->capacity_bytes);
    }
    self->base.capacity_bytes = smallest_bytes / chunk_bytes * chunk_bytes * member_count;
    return &self->base;
}
