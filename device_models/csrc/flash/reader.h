/*
 * How data that was read from flash reaches whoever asked for it.
 *
 * A read is split into parts, such as one for each page. The code that serves them knows the asker only as a
 * `reader`. It announces each part that will take time, and delivers that part later. The reader counts its
 * parts, and goes on when the last has come.
 */
#pragma once

#include "device_models/csrc/controller/controller.h"

/* What one flash operation spent its time on, for the latency breakdown of a request that waited for it. */
typedef struct {
    int64_t cell_ns, channel_ns, gc_ns;
} die_delay;

/* The first member of each part of the drive that reads: host reads, read-ahead, map cache, write buffer. */
typedef struct read_client read_client;
struct read_client {
    void (*expect_part)(void *record);
    /* `delay` is that of the flash read which ended the wait. */
    void (*deliver_part)(read_client *self, void *record, uint32_t size_bytes, const die_delay *delay);
    bool is_host; /* its records are the host's commands */
};

typedef struct {
    read_client *client;
    void *record; /* the client's own, such as a command or a line of the map */
} reader;

static inline void reader_expect_part(reader wants) {
    wants.client->expect_part(wants.record);
}

static inline void reader_deliver_part(reader wants, uint32_t size_bytes, const die_delay *delay) {
    wants.client->deliver_part(wants.client, wants.record, size_bytes, delay);
}

/* See controller/arbitration.c. The drive's own reads take the rank of the host's latest. */
static inline double reader_rank(reader wants, const controller *front) {
    return wants.client->is_host ? ((const command *)wants.record)->rank : front->ranks.reading_rank;
}

/* Adds a flash read's times to the latency breakdown of a command that waited for it. */
static inline void attribute_read(command *subject, const die_delay *delay, int64_t now_ns) {
    attribute_span(subject, PART_CHANNEL, delay->channel_ns, now_ns);
    attribute_span(subject, PART_FLASH, delay->cell_ns, now_ns);
    if (delay->gc_ns)
        attribute_span(subject, PART_GC, delay->gc_ns, now_ns);
}

/* A part that waits for another read to end: that of a line of the map, or of prefetched data. */
typedef struct {
    fifo_link link;
    reader wants;
    uint64_t offset_bytes, end_bytes;
} deferred_read;

/* Appends a range to `waiting`, in a record from `pool`, and announces it to its reader as a part. */
static inline void defer_read(fifo *waiting, reader wants, uint64_t offset_bytes, uint64_t end_bytes,
                              slab *pool, error_report *error) {
    deferred_read *added = slab_take(pool, error);
    if (!added)
        return;
    *added = (deferred_read){.wants = wants, .offset_bytes = offset_bytes, .end_bytes = end_bytes};
    fifo_push(waiting, added);
    reader_expect_part(wants);
}
