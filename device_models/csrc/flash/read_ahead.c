#include "device_models/csrc/flash/read_ahead.h"

#include "common/csrc/fail.h"

#include <stdlib.h>

enum { LEAST_SEGMENT_BYTES = 16 << 10 };

typedef struct {
    fifo_link link;
    uint64_t end_bytes;
    uint32_t parts_pending;
    bool is_dropped; /* it has left its stream, and is freed when its last part comes */
    fifo waiting;    /* `deferred_read`s of the host's */
} segment;

static void drop_segments_up_to(read_ahead *ahead, read_stream *stream, uint64_t end_bytes) {
    for (segment *first; (first = fifo_first(&stream->segments)) && first->end_bytes <= end_bytes;) {
        fifo_pop(&stream->segments);
        first->is_dropped = true;
        if (!first->parts_pending)
            slab_give(&ahead->segments, first);
    }
}

void read_ahead_invalidate(read_ahead *ahead, uint64_t offset_bytes, uint64_t end_bytes) {
    for (read_stream *stream = ahead->streams; stream < ahead->streams + READ_AHEAD_STREAMS; stream++) {
        if (offset_bytes < stream->fetched_bytes && stream->next_bytes < end_bytes) {
            drop_segments_up_to(ahead, stream, UINT64_MAX);
            stream->fetched_bytes = stream->next_bytes;
        }
    }
}

static void prefetch_segments(read_ahead *ahead, read_stream *stream) {
    controller *front = ahead->buffer->front;
    const flash_layout *layout = &ahead->buffer->ftl->layout;
    uint64_t segment_bytes =
        MAX(layout->units_per_batch.value << layout->unit_shift, (uint32_t)LEAST_SEGMENT_BYTES);
    uint64_t drive_end = layout_table_bytes(layout) + front->base.capacity_bytes;
    /* No further ahead than the stream is long, so that reads that are adjacent by chance waste little. */
    uint64_t length_bytes = stream->next_bytes - stream->start_bytes;
    uint64_t distance_bytes =
        length_bytes < segment_bytes ? 0 : MIN(front->cache.read_ahead_bytes, length_bytes);
    while (stream->fetched_bytes < MIN(stream->next_bytes + distance_bytes, drive_end)) {
        segment *added = slab_take(&ahead->segments, &front->base.error);
        if (!added)
            return;
        *added = (segment){.end_bytes = MIN((stream->fetched_bytes | (segment_bytes - 1)) + 1, drive_end)};
        fifo_push(&stream->segments, added);
        read_through_map(ahead->map_cache, ahead->buffer, (reader){&ahead->client, added},
                         stream->fetched_bytes, added->end_bytes);
        stream->fetched_bytes = added->end_bytes;
    }
}

static read_stream *stream_for(read_ahead *ahead, uint64_t offset_bytes, bool *continues) {
    read_stream *oldest = ahead->streams;
    for (read_stream *stream = ahead->streams; stream < ahead->streams + READ_AHEAD_STREAMS; stream++) {
        *continues = stream->last_use && stream->next_bytes == offset_bytes;
        if (*continues)
            return stream;
        oldest = stream->last_use < oldest->last_use ? stream : oldest;
    }
    drop_segments_up_to(ahead, oldest, UINT64_MAX);
    oldest->start_bytes = offset_bytes;
    oldest->fetched_bytes = 0;
    return oldest;
}

static bool is_all_in(const write_buffer *buffer, uint64_t offset_bytes, uint64_t end_bytes) {
    const flash_layout *layout = &buffer->ftl->layout;
    for (; offset_bytes < end_bytes; offset_bytes = (offset_bytes | (layout->unit_bytes - 1)) + 1)
        if (!buffer_find(buffer, offset_bytes >> layout->unit_shift))
            return false;
    return true;
}

__attribute__((noinline)) uint32_t read_ahead_read(read_ahead *ahead, reader wants, uint64_t offset_bytes,
                                                   uint64_t end_bytes) {
    bool continues = false;
    read_stream *stream = stream_for(ahead, offset_bytes, &continues);
    uint32_t ready_bytes = 0;
    /* A read that the write buffer serves needs no flash, so it neither waits for a segment nor fetches one.
     */
    bool is_buffered = continues && is_all_in(ahead->buffer, offset_bytes, end_bytes);
    for (segment *held = fifo_first(&stream->segments); held && !is_buffered && offset_bytes < end_bytes;
         held = fifo_next(held)) {
        device *drive = &ahead->buffer->front->base;
        uint64_t part_end = MIN(end_bytes, held->end_bytes);
        drive->counters.read_ahead_bytes_read += part_end - offset_bytes;
        drive->counters.unwritten_bytes_read += unwritten_bytes_in(ahead->buffer, offset_bytes, part_end);
        if (held->parts_pending)
            defer_read(&held->waiting, wants, offset_bytes, part_end, &ahead->deferred_reads, &drive->error);
        else
            ready_bytes += (uint32_t)(part_end - offset_bytes);
        offset_bytes = part_end;
    }
    ready_bytes += read_through_map(ahead->map_cache, ahead->buffer, wants, offset_bytes, end_bytes);
    drop_segments_up_to(ahead, stream, end_bytes);
    stream->next_bytes = end_bytes;
    stream->fetched_bytes = MAX(stream->fetched_bytes, end_bytes);
    stream->last_use = ++ahead->uses;
    if (continues && !is_buffered)
        prefetch_segments(ahead, stream);
    return ready_bytes;
}

static void expect_part(void *record) {
    ((segment *)record)->parts_pending++;
}

static void deliver_part(read_client *client, void *record, uint32_t size_bytes, const die_delay *delay) {
    (void)size_bytes;
    read_ahead *ahead = (read_ahead *)client;
    segment *loaded = record;
    if (--loaded->parts_pending)
        return;
    for (deferred_read *read; (read = fifo_pop(&loaded->waiting));) {
        reader_deliver_part(read->wants, (uint32_t)(read->end_bytes - read->offset_bytes), delay);
        slab_give(&ahead->deferred_reads, read);
    }
    if (loaded->is_dropped)
        slab_give(&ahead->segments, loaded);
}

read_ahead *read_ahead_open(const write_buffer *buffer, map_cache *cache) {
    read_ahead *ahead = allocate(1, sizeof *ahead, &buffer->front->base.error);
    if (ahead)
        *ahead = (read_ahead){.client = {expect_part, deliver_part, false},
                              .buffer = buffer,
                              .map_cache = cache,
                              .segments.record_bytes = sizeof(segment),
                              .deferred_reads.record_bytes = sizeof(deferred_read)};
    return ahead;
}

void read_ahead_close(read_ahead *ahead) {
    if (!ahead)
        return;
    slab_free(&ahead->segments);
    slab_free(&ahead->deferred_reads);
    free(ahead);
}
