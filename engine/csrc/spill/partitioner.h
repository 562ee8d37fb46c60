/*
 * Writes records to the streams of a spill file, through an output buffer for each.
 *
 * Classic partitioning writes a buffer when it is full, and waits. N-Hash (Shin, Roh, Jung and Park,
 * "Optimizing Hash Partitioning for Solid State Drives") makes each buffer a ring of sub-buffers. When any
 * ring is full, the full sub-buffers of all of them are written together, and it waits for them all.
 * Neighbouring sub-buffers go in one request, unless the I/O is page-sized.
 */
#pragma once

#include "engine/csrc/records/record.h"
#include "engine/csrc/spill/spill_file.h"

/* `room_bytes` reach to the end of the buffer, or to its oldest unwritten byte. */
typedef struct {
    char *next;
    uint64_t room_bytes, edge_bytes, written_bytes; /* the last two are offsets in the stream */
} output_ring;

typedef struct {
    spill_file *file;
    output_ring *rings;
    char *buffers;
    uint64_t buffer_bytes, sub_buffer_bytes;
    partitioner_method method;
    spill_queue queue;
    uint32_t pending;
    arena memory;
} partitioner;

/* The most that it takes, with its file. */
uint64_t partitioner_bytes(uint64_t partitions, uint64_t buffer_bytes);

/* Creates the file, which the caller deletes after closing this. Do both even if this fails. */
bool partitioner_open(partitioner *self, worker *who, spill_file *file, uint32_t partitions,
                      uint64_t buffer_bytes, partitioner_method method);
/* Writes all that is left, and closes it. Both do nothing to one that is not open. */
bool partitioner_finish(partitioner *self, worker *who);
void partitioner_close(partitioner *self, const query *run);

bool partitioner_put_across_edge(partitioner *self, worker *who, uint32_t partition, const char *record,
                                 size_t size_bytes);
/* Charges for putting this many records. */
void partitioner_charge(const query *run, uint64_t count, uint32_t record_bytes);

static inline bool partitioner_put(partitioner *self, worker *who, uint32_t partition, const char *record,
                                   size_t size_bytes) {
    output_ring *ring = &self->rings[partition];
    if (UNLIKELY(ring->room_bytes < size_bytes))
        return partitioner_put_across_edge(self, who, partition, record, size_bytes);
    copy_record(ring->next, record, size_bytes);
    ring->next += size_bytes;
    ring->room_bytes -= size_bytes;
    return true;
}
