#include "simulator/csrc/file_system/operation.h"

enum { MAX_REQUEST_BYTES = 1 << 20 };

void outbox_send(outbox *out, fs_operation *operation, request_op op, uint64_t offset_bytes,
                 uint64_t size_bytes) {
    unsent_request *record = slab_take(&out->records, out->error);
    if (!record)
        return;
    *record = (unsent_request){.request = {.time_ns = out->now_ns,
                                           .offset_bytes = offset_bytes,
                                           .size_bytes = size_bytes,
                                           .queue = operation->queue,
                                           .op = op,
                                           .flags = operation->is_background ? REQUEST_BACKGROUND : 0},
                               .operation = operation};
    fifo_push(&out->unsent, record);
    operation->outstanding++;
}

void run_end(request_run *run) {
    if (run->size_bytes)
        outbox_send(run->out, run->operation, run->op, run->offset_bytes, run->size_bytes);
    run->size_bytes = 0;
}

bool run_would_end(const request_run *run, uint64_t offset_bytes, uint64_t size_bytes) {
    uint64_t most_bytes = run->op == OP_DISCARD ? MAX_TRANSFER_BYTES : MAX_REQUEST_BYTES;
    return run->size_bytes &&
           (offset_bytes != run->offset_bytes + run->size_bytes || run->size_bytes + size_bytes > most_bytes);
}

void run_add(request_run *run, uint64_t offset_bytes, uint64_t size_bytes) {
    if (run_would_end(run, offset_bytes, size_bytes))
        run_end(run);
    if (!run->size_bytes)
        run->offset_bytes = offset_bytes;
    run->size_bytes += size_bytes;
}
