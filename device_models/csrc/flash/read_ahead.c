/* Reading ahead. A read that begins where an earlier one ended continues a stream, which is then fetched in
 * advance. */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/drive.h"

#include <stdlib.h>

enum { STREAMS = 8, LEAST_SEGMENT_BYTES = 16 << 10 };

typedef struct {
    fifo_link link;
    uint64_t end_bytes;
    uint32_t parts_pending;
    bool dropped;
    fifo tickets;
} segment;

/* Its segments hold [next, fetched), without gaps. */
typedef struct {
    uint64_t start_bytes, next_bytes, fetched_bytes, last_use;
    fifo segments;
} read_stream;

struct read_ahead {
    read_stream streams[STREAMS];
    slab segments;
    uint64_t uses;
};

read_ahead *read_ahead_open(error_report *error) {
    read_ahead *ahead = allocate(1, sizeof *ahead, error);
    if (ahead)
        ahead->segments.record_bytes = sizeof(segment);
    return ahead;
}

void read_ahead_close(read_ahead *ahead) {
    if (ahead)
        slab_free(&ahead->segments);
    free(ahead);
}

static void drop_segments_up_to(read_ahead *ahead, read_stream *stream, uint64_t end_bytes) {
    for (segment *first; (first = fifo_first(&stream->segments)) && first->end_bytes <= end_bytes;) {
        fifo_pop(&stream->segments);
        first->dropped = true;
        if (!first->parts_pending)
            slab_give(&ahead->segments, first);
    }
}

void read_ahead_forget(read_ahead *ahead, uint64_t offset_bytes, uint64_t end_bytes) {
    for (read_stream *stream = ahead->streams; stream < ahead->streams + STREAMS; stream++) {
        if (offset_bytes < stream->fetched_bytes && stream->next_bytes < end_bytes) {
            drop_segments_up_to(ahead, stream, UINT64_MAX);
            stream->fetched_bytes = stream->next_bytes;
        }
    }
}

static void fetch_ahead(flash_drive *self, read_stream *stream) {
    const flash_layout *layout = &self->ftl->layout;
    uint64_t segment_bytes =
        MAX(layout->units_per_batch.value << layout->unit_shift, (uint32_t)LEAST_SEGMENT_BYTES);
    uint64_t drive_end = self->table_bytes + self->front.base.capacity_bytes;
    /* A stream earns its distance, so that neighbours by chance waste no more than they read. */
    uint64_t length_bytes = stream->next_bytes - stream->start_bytes;
    uint64_t distance_bytes =
        length_bytes < segment_bytes ? 0 : MIN(self->front.cache.read_ahead_bytes, length_bytes);
    while (stream->fetched_bytes < MIN(stream->next_bytes + distance_bytes, drive_end)) {
        segment *added = slab_take(&self->ahead->segments, &self->front.base.error);
        if (!added)
            return;
        *added = (segment){.end_bytes = MIN((stream->fetched_bytes | (segment_bytes - 1)) + 1, drive_end)};
        fifo_push(&stream->segments, added);
        read_through_map(self, (reader){READER_SEGMENT, added}, stream->fetched_bytes, added->end_bytes);
        stream->fetched_bytes = added->end_bytes;
    }
}

static read_stream *stream_for(read_ahead *ahead, uint64_t offset_bytes, bool *continues) {
    read_stream *oldest = ahead->streams;
    for (read_stream *stream = ahead->streams; stream < ahead->streams + STREAMS; stream++) {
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

static bool is_in_write_buffer(const flash_drive *self, uint64_t offset_bytes, uint64_t end_bytes) {
    const flash_layout *layout = &self->ftl->layout;
    for (; offset_bytes < end_bytes; offset_bytes = (offset_bytes | (layout->unit_bytes - 1)) + 1)
        if (!buffer_find(self, (uint32_t)(offset_bytes >> layout->unit_shift)))
            return false;
    return true;
}

uint32_t read_with_ahead(flash_drive *self, reader wants, uint64_t offset_bytes, uint64_t end_bytes) {
    bool continues = false;
    read_stream *stream = stream_for(self->ahead, offset_bytes, &continues);
    uint32_t ready_bytes = 0;
    /* Such a read needs no flash, so it neither waits for a segment nor is a reason to fetch one. */
    bool is_cached = continues && is_in_write_buffer(self, offset_bytes, end_bytes);
    for (segment *held = fifo_first(&stream->segments); held && !is_cached && offset_bytes < end_bytes;
         held = fifo_next(held)) {
        uint64_t part_end = MIN(end_bytes, held->end_bytes);
        counters_of(self)->read_ahead_bytes_read += part_end - offset_bytes;
        count_unwritten(self, offset_bytes, part_end);
        if (held->parts_pending)
            add_ticket(self, &held->tickets, wants, offset_bytes, part_end);
        else
            ready_bytes += (uint32_t)(part_end - offset_bytes);
        offset_bytes = part_end;
    }
    ready_bytes += read_through_map(self, wants, offset_bytes, end_bytes);
    drop_segments_up_to(self->ahead, stream, end_bytes);
    stream->next_bytes = end_bytes;
    stream->fetched_bytes = MAX(stream->fetched_bytes, end_bytes);
    stream->last_use = ++self->ahead->uses;
    if (continues && !is_cached)
        fetch_ahead(self, stream);
    return ready_bytes;
}

void segment_expect_part(void *record) {
    ((segment *)record)->parts_pending++;
}

void segment_on_part_read(flash_drive *self, void *record, const die_delay *delay) {
    segment *loaded = record;
    if (--loaded->parts_pending)
        return;
    for (ticket *waiting; (waiting = fifo_pop(&loaded->tickets));) {
        deliver_part(self, waiting->wants, (uint32_t)(waiting->end_bytes - waiting->offset_bytes), delay);
        slab_give(&self->tickets, waiting);
    }
    if (loaded->dropped)
        slab_give(&self->ahead->segments, loaded);
}
