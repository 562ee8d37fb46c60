/*
 * The metadata, and a journal of it like ext4's. Changes gather in a running transaction. A commit writes a
 * descriptor and a copy of each changed block, flushes, writes a commit block, and flushes again. A
 * checkpoint later writes the blocks to their own places.
 *
 *   the drive   | superblock, bitmaps, directories, inodes | journal | files' data ...
 */
#pragma once

#include "simulator/csrc/file_system/operation.h"

typedef enum {
    METADATA_SUPERBLOCK,
    METADATA_GROUP_TABLE,
    METADATA_INODE_BITMAP,
    METADATA_BLOCK_BITMAP, /* by the offset of a block that it covers */
    METADATA_DIRECTORY,    /* these two by the inode's number */
    METADATA_INODE
} metadata_kind;

typedef enum { COMMIT_NONE, COMMIT_LOG, COMMIT_FIRST_FLUSH, COMMIT_BLOCK, COMMIT_LAST_FLUSH } commit_stage;

/* Transactions are numbered from 1. */
typedef struct {
    outbox *out;
    uint64_t area_blocks; /* of the metadata, and again of the journal */
    uint64_t head_block;
    uint64_t *transaction_of_block; /* the last that changed it */
    uint64_t running, running_blocks, committed, checkpointed;
    commit_stage stage;
    fs_operation commit;
    fifo awaiting_commit, awaiting_next;
} journal;

bool journal_open(journal *self, uint64_t capacity_bytes, outbox *out);
void journal_close(journal *self);
uint64_t journal_end_bytes(const journal *self);

/* Returns the transaction that has the change. */
uint64_t journal_note(journal *self, metadata_kind kind, uint64_t which);
/* The last transaction that has any change. */
uint64_t journal_latest(const journal *self);
/* Whether committing it will flush what has been written by now. */
bool journal_will_flush(const journal *self, uint64_t transaction);
/* The operation becomes ready once that transaction, which is not yet committed, is. */
void journal_await(journal *self, uint64_t transaction, fs_operation *operation);
/* Begins a commit if there is anything to commit, and none is under way. */
void journal_commit(journal *self);
/* When the requests of `commit` have completed. */
void journal_continue(journal *self);
void journal_checkpoint(journal *self, fs_operation *operation);
