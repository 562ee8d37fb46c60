/* What a kind of drive implements. Its state begins with a `device`. */
#pragma once

#include "common/csrc/zone_commands.h"
#include "device_models/csrc/zones.h"

enum { MAX_QUEUE_DEPTH = 65536, REORDERED_BACKLOG = 1 << 17 };

/* Collects what `read_usage` reports, or only counts it if `items` is NULL. */
typedef struct {
    resource_usage *items;
    size_t count;
} usage_list;

static inline void usage_add(usage_list *list, resource_usage item) {
    if (list->items)
        list->items[list->count] = item;
    list->count++;
}

typedef struct {
    bool (*submit)(device *drive, const block_request *request, uint64_t tag);
    int64_t (*next_event_ns)(const device *drive);
    /* True with a completion, false when none is due by `until_ns` or the drive has failed. */
    bool (*advance)(device *drive, int64_t until_ns, device_completion *completion);
    void (*close)(device *drive);
    /* The rest may be NULL. */
    bool (*preload)(device *drive, uint64_t offset_bytes, uint64_t size_bytes);
    void (*read_usage)(const device *drive, int64_t now_ns, usage_list *list);
    /* Prefetches into the CPU's cache the tables that a coming request will use. It changes no result. */
    void (*prefetch)(device *drive, const block_request *request);
} device_ops;

struct device {
    const device_ops *ops;
    uint64_t capacity_bytes;
    uint32_t queue_depth;
    /* How many outstanding requests a driver must submit, for the drive to choose among them as it would
     * among all. */
    uint32_t backlog;
    bool is_real;             /* its clock runs by itself, so every request is a little late */
    const zone_report *zones; /* NULL unless it is zoned */
    int64_t now_ns;
    device_counters counters;
    error_report error;
};

static inline void device_prefetch(device *drive, const block_request *request) {
    if (drive->ops->prefetch && request->offset_bytes < drive->capacity_bytes)
        drive->ops->prefetch(drive, request);
}
