/*
 * Read-ahead. A read that begins where an earlier one ended continues a stream, whose next bytes are then
 * prefetched from flash in segments. Only that stream's following reads are served from them.
 */
#pragma once

#include "device_models/csrc/flash/map_cache.h"

enum { READ_AHEAD_STREAMS = 8 };

/* Its segments hold [next_bytes, fetched_bytes), without gaps. */
typedef struct {
    uint64_t start_bytes, next_bytes, fetched_bytes, last_use;
    fifo segments;
} read_stream;

typedef struct {
    read_client client;
    const write_buffer *buffer;
    map_cache *map_cache;                    /* NULL if the whole map is in memory */
    read_stream streams[READ_AHEAD_STREAMS]; /* a new one replaces the least recently used */
    slab segments, deferred_reads;
    uint64_t uses;
} read_ahead;

/* NULL on failure. */
read_ahead *read_ahead_open(const write_buffer *buffer, map_cache *cache);
void read_ahead_close(read_ahead *ahead);

/* As `read_through_map`, but it uses what has been prefetched, and prefetches more. */
uint32_t read_ahead_read(read_ahead *ahead, reader wants, uint64_t offset_bytes, uint64_t end_bytes);

/* For a range that is written or discarded: drops what was prefetched for any stream that overlaps it. */
void read_ahead_invalidate(read_ahead *ahead, uint64_t offset_bytes, uint64_t end_bytes);
