#include "device_models/csrc/flash/host_reads.h"

static void expect_part(void *read) {
    ((command *)read)->parts_pending++;
}

__attribute__((flatten)) static void deliver_part(read_client *client, void *record, uint32_t size_bytes,
                                                  const die_delay *delay) {
    controller *front = ((host_reads *)client)->front;
    command *read = record;
    /* The part that comes last is the one that the request waited for. */
    if (read->parts_pending == 1)
        attribute_read(read, delay, front->base.now_ns);
    controller_send(front, read, size_bytes);
}

host_reads host_reads_of(const write_buffer *buffer, map_cache *cache, read_ahead *ahead) {
    return (host_reads){{expect_part, deliver_part, true}, buffer->front, buffer, cache, ahead};
}

void host_reads_add(host_reads *reads, command *read, uint64_t offset_bytes) {
    reader wants = {&reads->client, read};
    uint64_t end_bytes = offset_bytes + read->request.size_bytes;
    uint32_t ready_bytes =
        reads->ahead ? read_ahead_read(reads->ahead, wants, offset_bytes, end_bytes)
                     : read_through_map(reads->map_cache, reads->buffer, wants, offset_bytes, end_bytes);
    if (ready_bytes) {
        expect_part(read);
        controller_send(reads->front, read, ready_bytes);
    }
}
