/*
 * An operation is a set of steps, taken in their order. Each waits for the requests of the one before.
 *
 * A cached write only marks its blocks as dirty. The kernel hands FUSE such writes much sooner than it would
 * write them to a drive: at every close, and at a hundredth of the usual limit. So they wait here, by the
 * rules that the kernel has for other file systems, and data that is deleted or overwritten meanwhile costs
 * nothing.
 */
#include "common/csrc/fail.h"
#include "simulator/csrc/file_system/file_system.h"

#include <stdlib.h>

enum {
    STEP_AWAIT_FLUSHER = 1,
    STEP_CLAIM_FILE = 2,
    STEP_WRITE_OUT = 4,
    STEP_READ = 8,
    STEP_WRITE = 16,
    STEP_COMMIT_FILE = 32,
    STEP_COMMIT_ALL = 64,
    STEP_CHECKPOINT = 128,
    STEP_FLUSH = 256
};
enum { WRITE_OUT_DEPTH = 32 };
#define TICK_NS (5 * NS_PER_S)

/* Adds the parts of a range that lie in these blocks of a cluster. */
static void add_blocks(request_run *run, const cluster *place, uint64_t index, uint16_t blocks,
                       uint64_t offset_bytes, uint64_t end_bytes) {
    uint64_t start_bytes = index * CLUSTER_BYTES;
    for (unsigned left = blocks; left; left &= left - 1) {
        uint64_t block_bytes = start_bytes + (uint64_t)__builtin_ctz(left) * BLOCK_BYTES;
        uint64_t from_bytes = MAX(block_bytes, offset_bytes);
        run_add(run, (uint64_t)place->place * CLUSTER_BYTES + from_bytes - start_bytes,
                MIN(block_bytes + BLOCK_BYTES, end_bytes) - from_bytes);
    }
}

/* Holes need no drive, and nor do dirty blocks, which another file system would still have in memory. */
static void transfer(file_system *self, fs_operation *operation, request_op op) {
    modelled_file *file = operation->file;
    request_run run = {.out = &self->out, .operation = operation, .op = op};
    uint64_t offset_bytes = operation->offset_bytes / SECTOR_BYTES * SECTOR_BYTES;
    uint64_t end_bytes = round_up(operation->offset_bytes + operation->size_bytes, SECTOR_BYTES);
    for (uint64_t index = offset_bytes / CLUSTER_BYTES; index * CLUSTER_BYTES < end_bytes; index++) {
        cluster *place = cluster_find(&file->map, index);
        if (!place)
            continue;
        uint16_t blocks = blocks_touched(index, offset_bytes, end_bytes);
        if (op == OP_READ)
            blocks &= place->stored & ~place->dirty;
        else
            file_note_stored(self, file, place, blocks, index * CLUSTER_BYTES);
        add_blocks(&run, place, index, blocks, offset_bytes, end_bytes);
    }
    run_end(&run);
    if (op == OP_WRITE)
        file_note_size(self, file, file->size_bytes);
}

static int by_value(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Takes the list of what is dirty now. What is dirtied later is left to the next writer. */
static void claim_file(file_system *self, fs_operation *operation) {
    modelled_file *file = operation->file;
    file->writer = operation;
    operation->clusters = file->dirty;
    operation->cluster_count = file->dirty_count;
    operation->clusters_written = 0;
    if (file->dirty_count) {
        TAILQ_REMOVE(&self->dirty_files, file, by_age);
        qsort(file->dirty, file->dirty_count, sizeof *file->dirty, by_value);
    }
    file->dirty = NULL;
    file->dirty_count = file->dirty_capacity = 0;
}

/* True once all of it is on the drive. */
static bool write_out(file_system *self, fs_operation *operation) {
    modelled_file *file = operation->file;
    if (operation == &self->flusher)
        operation->is_background =
            !fifo_first(&self->awaiting_flusher) && !fifo_first(&file->awaiting_writer);
    request_run run = {.out = &self->out, .operation = operation, .op = OP_WRITE};
    while (operation->clusters_written < operation->cluster_count &&
           operation->outstanding < WRITE_OUT_DEPTH) {
        uint64_t index = operation->clusters[operation->clusters_written];
        cluster *place = cluster_find(&file->map, index);
        if (place && run_would_end(&run, (uint64_t)place->place * CLUSTER_BYTES, CLUSTER_BYTES)) {
            run_end(&run);
            continue;
        }
        operation->clusters_written++;
        if (place) {
            add_blocks(&run, place, index, place->dirty, 0, UINT64_MAX);
            file_note_stored(self, file, place, place->dirty, index * CLUSTER_BYTES);
        }
    }
    run_end(&run);
    if (operation->outstanding)
        return false;
    file_note_size(self, file, file->size_bytes);
    free(operation->clusters);
    file->writer = NULL;
    for (fs_operation *waiter; (waiter = fifo_pop(&file->awaiting_writer));)
        fifo_push(&self->out.ready, waiter);
    return true;
}

/* True if there is nothing to wait for. */
static bool await_commit(file_system *self, fs_operation *operation, uint64_t transaction) {
    if (transaction <= self->log.committed)
        return true;
    if (journal_will_flush(&self->log, transaction) && !(operation->steps & STEP_CHECKPOINT))
        operation->steps &= (uint16_t)~STEP_FLUSH;
    journal_await(&self->log, transaction, operation);
    return false;
}

/* A writer waits until the limit is kept, and an unmount until all is written. */
static bool must_await_flusher(const file_system *self, const fs_operation *operation) {
    return operation->file ? self->dirty_blocks * BLOCK_BYTES > self->limits.most_bytes
                           : self->flusher.file || !TAILQ_EMPTY(&self->dirty_files);
}

/* False if the operation must now wait for another. */
static bool take_step(file_system *self, fs_operation *operation, unsigned step) {
    modelled_file *file = operation->file;
    if (step == STEP_CLAIM_FILE && file->writer) {
        fifo_push(&file->awaiting_writer, operation);
        return false;
    }
    if (step == STEP_AWAIT_FLUSHER && must_await_flusher(self, operation)) {
        fifo_push(&self->awaiting_flusher, operation);
        return false;
    }
    if (step == STEP_WRITE_OUT && !write_out(self, operation))
        return false;
    operation->steps &= (uint16_t)~step;
    if (step == STEP_COMMIT_FILE)
        return await_commit(self, operation,
                            operation->syncs_only_data ? file->resized_in : file->changed_in);
    if (step == STEP_COMMIT_ALL)
        return await_commit(self, operation, journal_latest(&self->log));
    if (step == STEP_CLAIM_FILE)
        claim_file(self, operation);
    else if (step == STEP_READ || step == STEP_WRITE)
        transfer(self, operation, step == STEP_READ ? OP_READ : OP_WRITE);
    else if (step == STEP_CHECKPOINT)
        journal_checkpoint(&self->log, operation);
    else if (step == STEP_FLUSH)
        outbox_send(&self->out, operation, OP_FLUSH, 0, 0);
    return true;
}

static void proceed(file_system *self, fs_operation *operation) {
    while (operation->steps) {
        unsigned step = 1U << __builtin_ctz(operation->steps);
        if ((operation->outstanding && step != STEP_WRITE_OUT) || !take_step(self, operation, step))
            return;
    }
    if (operation->outstanding || operation == &self->unawaited)
        return;
    if (operation == &self->log.commit) {
        journal_continue(&self->log);
    } else if (operation == &self->flusher) {
        file_let_go(self, operation->file);
        operation->file = NULL;
    } else {
        fifo_push(&self->finished, operation);
    }
}

/* The flusher writes out one file at a time, the oldest first. */
static bool start_flusher(file_system *self) {
    modelled_file *oldest = TAILQ_FIRST(&self->dirty_files);
    if (!oldest || self->flusher.file ||
        (oldest->dirtied_ns >= self->expired_ns && !fifo_first(&self->awaiting_flusher) &&
         self->dirty_blocks * BLOCK_BYTES <= self->limits.background_bytes))
        return false;
    oldest->users++;
    self->flusher = (fs_operation){.steps = STEP_CLAIM_FILE | STEP_WRITE_OUT, .file = oldest};
    proceed(self, &self->flusher);
    return true;
}

static void settle(file_system *self) {
    for (;;) {
        fs_operation *next = fifo_pop(&self->out.ready), *waiter = fifo_first(&self->awaiting_flusher);
        if (!next && waiter && !must_await_flusher(self, waiter))
            next = fifo_pop(&self->awaiting_flusher);
        if (next)
            proceed(self, next);
        else if (!start_flusher(self))
            return;
    }
}

static void begin(file_system *self, fs_operation *operation, unsigned steps) {
    operation->steps = (uint16_t)steps;
    proceed(self, operation);
    settle(self);
}

/* Direct I/O first writes out what is dirty in its range. */
static unsigned steps_before_direct(const fs_operation *operation) {
    uint64_t offset_bytes = operation->offset_bytes, end_bytes = offset_bytes + operation->size_bytes;
    for (uint64_t index = offset_bytes / CLUSTER_BYTES; index * CLUSTER_BYTES < end_bytes; index++) {
        const cluster *place = cluster_find(&operation->file->map, index);
        if (place && place->dirty & blocks_touched(index, offset_bytes, end_bytes))
            return STEP_CLAIM_FILE | STEP_WRITE_OUT;
    }
    return 0;
}

void file_system_read(file_system *self, fs_operation *operation, bool is_direct) {
    begin(self, operation, STEP_READ | (is_direct ? steps_before_direct(operation) : 0));
}

static bool list_as_dirty(file_system *self, modelled_file *file, uint64_t index) {
    if (file->dirty_count == file->dirty_capacity) {
        uint64_t *larger = enlarge(file->dirty, &file->dirty_capacity, sizeof *larger, self->out.error);
        if (!larger)
            return false;
        file->dirty = larger;
    }
    if (!file->dirty_count) {
        file->dirtied_ns = self->out.now_ns;
        TAILQ_INSERT_TAIL(&self->dirty_files, file, by_age);
    }
    file->dirty[file->dirty_count++] = index;
    return true;
}

static void make_dirty(file_system *self, modelled_file *file, uint64_t offset_bytes, uint64_t end_bytes) {
    for (uint64_t index = offset_bytes / CLUSTER_BYTES; index * CLUSTER_BYTES < end_bytes; index++) {
        cluster *place = cluster_find(&file->map, index);
        if (!place->dirty && !list_as_dirty(self, file, index))
            return;
        uint16_t blocks = blocks_touched(index, offset_bytes, end_bytes);
        self->dirty_blocks += (unsigned)__builtin_popcount(blocks & ~place->dirty);
        place->dirty |= blocks;
    }
}

void file_system_write(file_system *self, fs_operation *operation, write_mode mode) {
    modelled_file *file = operation->file;
    uint64_t end_bytes = operation->offset_bytes + operation->size_bytes;
    file->size_bytes = MAX(file->size_bytes, end_bytes);
    if (mode == WRITE_CACHED)
        make_dirty(self, file, operation->offset_bytes, end_bytes);
    unsigned steps = mode == WRITE_CACHED ? STEP_AWAIT_FLUSHER : steps_before_direct(operation) | STEP_WRITE;
    operation->syncs_only_data = true;
    begin(self, operation, steps | (mode == WRITE_DIRECT_DURABLY ? STEP_COMMIT_FILE | STEP_FLUSH : 0));
    file->was_written_durably = mode == WRITE_DIRECT_DURABLY;
}

/* After a blocking write with O_DSYNC, the kernel also asks for a sync, which has nothing left to do. */
void file_system_sync(file_system *self, fs_operation *operation, bool is_directory) {
    unsigned flush = operation->file->was_written_durably ? 0 : STEP_FLUSH;
    operation->file->was_written_durably = false;
    begin(self, operation,
          is_directory ? STEP_COMMIT_ALL : STEP_CLAIM_FILE | STEP_WRITE_OUT | STEP_COMMIT_FILE | flush);
}

/* The requests of these two also mark, in a trace, when the program began and ended. */

void file_system_mount(file_system *self) {
    self->checkpointed_ns = self->out.now_ns;
    self->next_tick_ns = self->out.now_ns + TICK_NS;
    outbox_send(&self->out, &self->unawaited, OP_WRITE, 0, BLOCK_BYTES);
}

void file_system_unmount(file_system *self, fs_operation *operation) {
    self->next_tick_ns = NEVER_NS;
    begin(self, operation, STEP_AWAIT_FLUSHER | STEP_COMMIT_ALL | STEP_CHECKPOINT | STEP_FLUSH);
}

void file_system_complete(file_system *self, fs_operation *operation) {
    operation->outstanding--;
    proceed(self, operation);
    settle(self);
}

void file_system_tick(file_system *self) {
    self->next_tick_ns += TICK_NS;
    self->expired_ns = self->out.now_ns - self->limits.expiry_ns;
    if (self->checkpointed_ns <= self->expired_ns) {
        self->checkpointed_ns = self->out.now_ns;
        journal_checkpoint(&self->log, &self->unawaited);
    }
    journal_commit(&self->log);
    settle(self);
}
