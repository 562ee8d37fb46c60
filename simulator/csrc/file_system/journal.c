#include "simulator/csrc/file_system/journal.h"

#include "common/csrc/fail.h"
#include "simulator/csrc/file_system/clusters.h"

#include <stdlib.h>

enum { LEAST_AREA_BLOCKS = 64, MOST_AREA_BLOCKS = 32768, AREAS_IN_A_DRIVE = 128 };
enum { INODES_IN_A_BLOCK = 16, BYTES_OF_A_BITMAP = 8 * BLOCK_BYTES * BLOCK_BYTES };

bool journal_open(journal *self, uint64_t capacity_bytes, outbox *out) {
    uint64_t blocks = round_up(capacity_bytes / BLOCK_BYTES / AREAS_IN_A_DRIVE, CLUSTER_BLOCKS);
    blocks = MIN(MAX(blocks, (uint64_t)LEAST_AREA_BLOCKS), (uint64_t)MOST_AREA_BLOCKS);
    *self = (journal){.out = out, .area_blocks = blocks, .running = 1};
    self->transaction_of_block = allocate(blocks, sizeof *self->transaction_of_block, out->error);
    return self->transaction_of_block;
}

void journal_close(journal *self) {
    free(self->transaction_of_block);
}

uint64_t journal_end_bytes(const journal *self) {
    return 2 * self->area_blocks * BLOCK_BYTES;
}

/* Each kind that has many blocks goes round a quarter of the area. */
static uint64_t block_of(const journal *self, metadata_kind kind, uint64_t which) {
    if (kind < METADATA_BLOCK_BITMAP)
        return kind;
    uint64_t quarter = self->area_blocks / 4;
    which /= kind == METADATA_BLOCK_BITMAP ? BYTES_OF_A_BITMAP
             : kind == METADATA_INODE      ? INODES_IN_A_BLOCK
                                           : 1;
    return (kind - METADATA_INODE_BITMAP) * quarter + which % quarter;
}

uint64_t journal_note(journal *self, metadata_kind kind, uint64_t which) {
    uint64_t *transaction = &self->transaction_of_block[block_of(self, kind, which)];
    self->running_blocks += *transaction != self->running;
    *transaction = self->running;
    return self->running;
}

uint64_t journal_latest(const journal *self) {
    return self->running - !self->running_blocks;
}

bool journal_will_flush(const journal *self, uint64_t transaction) {
    return transaction > self->committed &&
           (transaction == self->running || self->stage != COMMIT_LAST_FLUSH);
}

static void append(journal *self, uint64_t blocks) {
    request_run run = {.out = self->out, .operation = &self->commit, .op = OP_WRITE};
    for (; blocks--; self->head_block = (self->head_block + 1) % self->area_blocks)
        run_add(&run, (self->area_blocks + self->head_block) * BLOCK_BYTES, BLOCK_BYTES);
    run_end(&run);
}

void journal_commit(journal *self) {
    if (self->stage != COMMIT_NONE || !self->running_blocks)
        return;
    self->awaiting_commit = self->awaiting_next;
    self->awaiting_next = (fifo){0};
    self->commit.is_background = !fifo_first(&self->awaiting_commit);
    self->stage = COMMIT_LOG;
    append(self, 1 + self->running_blocks);
    self->running++;
    self->running_blocks = 0;
}

void journal_await(journal *self, uint64_t transaction, fs_operation *operation) {
    fifo_push(transaction == self->running ? &self->awaiting_next : &self->awaiting_commit, operation);
    operation->awaits_commit = true;
    self->commit.is_background = false;
    journal_commit(self);
}

void journal_continue(journal *self) {
    self->stage = self->stage == COMMIT_LAST_FLUSH ? COMMIT_NONE : self->stage + 1;
    if (self->stage == COMMIT_BLOCK) {
        append(self, 1);
    } else if (self->stage != COMMIT_NONE) {
        outbox_send(self->out, &self->commit, OP_FLUSH, 0, 0);
    } else {
        self->committed++;
        for (fs_operation *waiter; (waiter = fifo_pop(&self->awaiting_commit));)
            fifo_push(&self->out->ready, waiter);
        if (fifo_first(&self->awaiting_next))
            journal_commit(self);
    }
}

void journal_checkpoint(journal *self, fs_operation *operation) {
    request_run run = {.out = self->out, .operation = operation, .op = OP_WRITE};
    for (uint64_t block = 0; block < self->area_blocks; block++)
        if (self->transaction_of_block[block] > self->checkpointed)
            run_add(&run, block * BLOCK_BYTES, BLOCK_BYTES);
    run_end(&run);
    self->checkpointed = self->committed;
}
