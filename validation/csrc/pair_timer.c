#include "validation/csrc/pair_timer.h"

#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"
#include "simulator/csrc/seam/seam.h"

#include <assert.h>
#include <stdlib.h>

enum { PAIR = 2 };

struct pair_timer {
    seam *io;
    io_file *file;
    io_queue *queue;
    char *buffers;
    int64_t opened_ns, limit_ns;
};

pair_timer *pair_timer_open(seam *io, const char *path, int64_t limit_ns, error_report *error) {
    pair_timer *timer = allocate(1, sizeof *timer, error);
    if (!timer)
        return NULL;
    *timer = (pair_timer){.io = io,
                          .buffers = aligned_alloc(IO_ALIGNMENT_BYTES, (size_t)PAIR * IO_ALIGNMENT_BYTES),
                          .limit_ns = limit_ns};
    if (!timer->buffers) {
        FAIL_MEMORY(error);
    } else if ((timer->file = io_file_open(io, 0, path, FILE_READ, error)) &&
               (timer->queue = io_queue_open(io, PAIR, error))) {
        timer->opened_ns = seam_now_ns(io);
        return timer;
    }
    pair_timer_close(timer);
    return NULL;
}

void pair_timer_close(pair_timer *timer) {
    io_queue_close(timer->io, timer->queue);
    io_file_close(timer->io, timer->file);
    free(timer->buffers);
    free(timer);
}

contiguous_run pair_timer_longest_run(pair_timer *timer) {
    uint64_t file_bytes = io_file_size_bytes(timer->file);
    contiguous_run longest = {0};
    for (contiguous_run run = {0}; run.file_offset_bytes < file_bytes;
         run.file_offset_bytes += run.size_bytes) {
        run.size_bytes =
            io_file_locate(timer->io, timer->file, run.file_offset_bytes, &run.drive_offset_bytes);
        run.size_bytes = MIN(run.size_bytes, file_bytes - run.file_offset_bytes);
        if (run.size_bytes > longest.size_bytes)
            longest = run;
    }
    return longest;
}

/* Each read is submitted alone, because the kernel merges neighbours that come in one call. */
static bool start_read(pair_timer *timer, size_t turn, uint64_t offset_bytes, uint32_t size_bytes,
                       error_report *error) {
    io_enqueue(timer->queue, &(io_request){.file = timer->file,
                                           .buffer = timer->buffers + turn * IO_ALIGNMENT_BYTES,
                                           .offset_bytes = offset_bytes,
                                           .size_bytes = size_bytes,
                                           .op = OP_READ});
    return io_submit(timer->io, timer->queue, error);
}

size_t pair_timer_run(pair_timer *timer, const pair_batch *batch, job_control *job, error_report *error) {
    assert(batch->read_bytes <= IO_ALIGNMENT_BYTES);
    size_t index = 0;
    for (; index < batch->count && job_continues(job, error); index++) {
        job_set_progress(job, (double)index, (double)batch->count);
        io_completion done[PAIR];
        int64_t began_ns = seam_now_ns(timer->io);
        if (began_ns - timer->opened_ns > timer->limit_ns ||
            !start_read(timer, 0, batch->first_bytes[index], batch->read_bytes, error) ||
            !start_read(timer, 1, batch->second_bytes[index], batch->read_bytes, error) ||
            io_reap(timer->io, timer->queue, PAIR, PAIR, done, error) != PAIR)
            break;
        batch->elapsed_ns[index] = MAX(done[0].completed_ns, done[1].completed_ns) - began_ns;
    }
    return index;
}
