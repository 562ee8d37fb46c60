#include "engine/csrc/spill/partitioner.h"

/* MOST_WRITES is the most that the benchmark of the N-Hash paper (partitioner.h) kept outstanding. */
enum { MOST_WRITES = 512, LEAST_SUB_BUFFERS = 4 };

uint64_t partitioner_bytes(uint64_t partitions, uint64_t buffer_bytes) {
    return partitions * (buffer_bytes + sizeof(output_ring)) + spill_file_memory_bytes(partitions) +
           ALLOCATION_OVERHEAD_BYTES + IO_ALLOCATION_OVERHEAD_BYTES;
}

/* A ring of one sub-buffer would never have another to write, so small rings get small ones. */
static void size_buffers(partitioner *self, const query *run, uint64_t buffer_bytes) {
    uint64_t grain_bytes = spill_grain_bytes(run),
             request_bytes = round_up(run->settings->spill_request_bytes, grain_bytes);
    if (self->method == PARTITIONER_CLASSIC) {
        self->buffer_bytes = self->sub_buffer_bytes = MIN(buffer_bytes, request_bytes);
        return;
    }
    uint64_t wanted_bytes =
        MIN(MIN(run->settings->sub_buffer_bytes, request_bytes), buffer_bytes / LEAST_SUB_BUFFERS);
    self->sub_buffer_bytes = MAX(wanted_bytes / grain_bytes, 1) * grain_bytes;
    self->buffer_bytes = buffer_bytes - buffer_bytes % self->sub_buffer_bytes;
}

/* In few sizes, since a physical seam keeps closed queues for reuse. */
static uint32_t depth_for(const partitioner *self, const query *run, uint32_t partitions) {
    uint64_t writes = partitions * (1 + divide_up(self->buffer_bytes, run->settings->spill_request_bytes));
    uint32_t depth = 1;
    while (self->method == PARTITIONER_N_HASH && depth < MIN(writes, MOST_WRITES))
        depth *= 2;
    return depth;
}

bool partitioner_open(partitioner *self, worker *who, spill_file *file, uint32_t partitions,
                      uint64_t buffer_bytes, partitioner_method method) {
    *self = (partitioner){.file = file, .method = method, .memory = arena_of(who)};
    size_buffers(self, who->run, buffer_bytes);
    self->rings = arena_allocate(&self->memory, partitions, sizeof *self->rings, who->error);
    self->buffers = arena_allocate_io(&self->memory, partitions * self->buffer_bytes, who->error);
    return self->rings && self->buffers && spill_file_create(file, who, partitions, self->buffer_bytes) &&
           spill_queue_open(&self->queue, who, depth_for(self, who->run, partitions));
}

static uint64_t filled_bytes(const output_ring *ring) {
    return ring->edge_bytes - ring->room_bytes;
}

static char *place_of(const partitioner *self, uint32_t partition, uint64_t offset_bytes) {
    return self->buffers + partition * self->buffer_bytes + offset_bytes % self->buffer_bytes;
}

/* One batch, or two if it goes round the end of the ring. */
static bool write_up_to(partitioner *self, worker *who, uint32_t partition, uint64_t end_bytes) {
    for (uint64_t *written_bytes = &self->rings[partition].written_bytes; *written_bytes < end_bytes;) {
        spill_transfer write = {OP_WRITE,
                                partition,
                                *written_bytes,
                                MIN(end_bytes, round_up(*written_bytes + 1, self->buffer_bytes)) -
                                    *written_bytes,
                                place_of(self, partition, *written_bytes),
                                &self->pending};
        if (!spill_enqueue(&self->queue, who, self->file, write))
            return false;
        *written_bytes += write.size_bytes;
    }
    return true;
}

static bool await_writes(partitioner *self, worker *who, int64_t started_ns) {
    bool ok = spill_submit(&self->queue, who, &self->pending);
    ADD_TO_STAT(who->working_for->writing_ns, seam_now_ns(who->run->io) - started_ns);
    return ok;
}

static bool flush(partitioner *self, worker *who, uint32_t full) {
    bool is_classic = self->method == PARTITIONER_CLASSIC;
    uint32_t first = is_classic ? full : 0, end = is_classic ? full + 1 : self->file->stream_count;
    seam_charge(who->run->io, WORK_COMPARISON, end - first);
    int64_t started_ns = seam_now_ns(who->run->io);
    for (uint32_t partition = first; partition < end; partition++) {
        uint64_t end_bytes = filled_bytes(&self->rings[partition]);
        if (end_bytes - self->rings[partition].written_bytes >= self->sub_buffer_bytes &&
            !write_up_to(self, who, partition, end_bytes - end_bytes % self->sub_buffer_bytes))
            return false;
    }
    return await_writes(self, who, started_ns);
}

bool partitioner_put_across_edge(partitioner *self, worker *who, uint32_t partition, const char *record,
                                 size_t size_bytes) {
    for (output_ring *ring = &self->rings[partition]; size_bytes;) {
        if (!ring->room_bytes) {
            uint64_t at_bytes = ring->edge_bytes;
            if (at_bytes - ring->written_bytes == self->buffer_bytes && !flush(self, who, partition))
                return false;
            ring->edge_bytes =
                MIN(ring->written_bytes + self->buffer_bytes, round_up(at_bytes + 1, self->buffer_bytes));
            ring->room_bytes = ring->edge_bytes - at_bytes;
            ring->next = place_of(self, partition, at_bytes);
        }
        size_t part_bytes = MIN(size_bytes, ring->room_bytes);
        memcpy(ring->next, record, part_bytes);
        ring->next += part_bytes;
        ring->room_bytes -= part_bytes;
        record += part_bytes;
        size_bytes -= part_bytes;
    }
    return true;
}

/* No cache misses, however large the buffers: a processor does not wait for its stores. */
void partitioner_charge(const query *run, uint64_t count, uint32_t record_bytes) {
    seam_charge(run->io, WORK_TUPLE, count);
    seam_charge(run->io, WORK_BYTE, count * record_bytes);
}

bool partitioner_finish(partitioner *self, worker *who) {
    if (!self->queue.queue)
        return true;
    bool ok = true, is_wanted = !who->run->stopping;
    int64_t started_ns = seam_now_ns(who->run->io);
    for (uint32_t partition = 0; ok && is_wanted && partition < self->file->stream_count; partition++) {
        uint64_t size_bytes = filled_bytes(&self->rings[partition]),
                 end_bytes = round_up(size_bytes, spill_grain_bytes(who->run));
        self->file->streams[partition].size_bytes = size_bytes;
        memset(place_of(self, partition, size_bytes), 0, end_bytes - size_bytes);
        ok = write_up_to(self, who, partition, end_bytes);
    }
    ok = ok && (!is_wanted || await_writes(self, who, started_ns));
    partitioner_close(self, who->run);
    return ok;
}

void partitioner_close(partitioner *self, const query *run) {
    spill_queue_close(&self->queue, run);
    arena_free(&self->memory);
}
