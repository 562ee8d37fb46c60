/*
 * A model of a journalling file system, like ext4 with `discard`. It holds no data and has no clock: it is
 * told what a program does, and says which requests the drive gets, and when each operation is over.
 *
 *   files.c        files, their space and their metadata
 *   operations.c   reads, writes, syncs and write-back, which take time
 *
 * A failure goes into the error report that it was opened with.
 */
#pragma once

#include "common/csrc/keyed_set.h"
#include "simulator/csrc/file_system/clusters.h"
#include "simulator/csrc/file_system/journal.h"

#include <sys/queue.h>

#define MAX_FILE_BYTES (UINT64_C(1) << 44)

struct modelled_file {
    keyed_link by_key;
    LIST_ENTRY(modelled_file) of_all;
    uint64_t number; /* of its inode */
    uint32_t users;
    bool is_removed, was_written_durably;
    cluster_map map;
    uint64_t size_bytes, journalled_size_bytes, preallocated_bytes;
    /* The last transactions that a sync, and a sync of only its data, must wait for. */
    uint64_t changed_in, resized_in;
    /* The indexes of its dirty clusters. While it has any, it is in the list by age. */
    uint64_t *dirty;
    size_t dirty_count, dirty_capacity;
    int64_t dirtied_ns;
    TAILQ_ENTRY(modelled_file) by_age;
    fs_operation *writer; /* that is writing it out */
    fifo awaiting_writer;
};

/* Linux's rules: write-back begins at the first amount or at that age, and writers wait at the second. */
typedef struct {
    uint64_t background_bytes, most_bytes;
    int64_t expiry_ns;
} dirty_limits;

typedef struct {
    outbox out;
    journal log;
    free_space space;
    keyed_set files;
    LIST_HEAD(, modelled_file) all_files;
    uint64_t files_made;
    dirty_limits limits;
    uint64_t dirty_blocks;
    TAILQ_HEAD(, modelled_file) dirty_files;
    int64_t next_tick_ns, expired_ns, checkpointed_ns;
    fs_operation flusher, unawaited;
    fifo awaiting_flusher;
    fifo finished; /* the caller takes its operations from here */
} file_system;

bool file_system_open(file_system *self, uint64_t capacity_bytes, const dirty_limits *limits,
                      error_report *error);
void file_system_close(file_system *self);

/* files.c. None of these waits for the drive. */

/* The file with that key, which is made if there is none. Let go of it afterwards. */
modelled_file *file_hold(file_system *self, uint64_t key);
void file_let_go(file_system *self, modelled_file *file);
/* Gives a range its space. False if there is not enough, and then it takes none. */
bool file_reserve(file_system *self, modelled_file *file, uint64_t offset_bytes, uint64_t size_bytes);
/* Data from before the run. False if there is not enough space. */
bool file_add_existing(file_system *self, modelled_file *file, uint64_t offset_bytes, uint64_t size_bytes);
/* After reserving the range. */
void file_note_preallocated(file_system *self, modelled_file *file, uint64_t offset_bytes,
                            uint64_t size_bytes);
/* Frees and trims the whole blocks of a range. */
void file_punch(file_system *self, modelled_file *file, uint64_t offset_bytes, uint64_t end_bytes);
void file_note_size(file_system *self, modelled_file *file, uint64_t size_bytes);
void file_note_attributes(file_system *self, modelled_file *file);
/* A name of the file was added to that directory or taken from it. */
void file_note_name(file_system *self, modelled_file *directory, modelled_file *file);
void file_note_made(file_system *self, modelled_file *file);
/* It has no names and is not open. Its key may now be used for another. */
void file_remove(file_system *self, modelled_file *file);
/* For operations.c: these blocks of a cluster, which begins at that offset of the file, go to the drive. */
void file_note_stored(file_system *self, modelled_file *file, cluster *place, uint16_t blocks,
                      uint64_t offset_bytes);
void file_clean(file_system *self, cluster *place, uint16_t blocks);
/* The blocks of that cluster that a range touches. */
uint16_t blocks_touched(uint64_t index, uint64_t offset_bytes, uint64_t end_bytes);

/* operations.c. Set `out.now_ns` first. An operation that needs no drive is finished on return. */

typedef enum { WRITE_CACHED, WRITE_DIRECT, WRITE_DIRECT_DURABLY } write_mode;

void file_system_mount(file_system *self);
void file_system_read(file_system *self, fs_operation *operation, bool is_direct);
/* Its range has been reserved. */
void file_system_write(file_system *self, fs_operation *operation, write_mode mode);
void file_system_sync(file_system *self, fs_operation *operation, bool is_directory);
void file_system_unmount(file_system *self, fs_operation *operation);
/* One of its requests has completed. */
void file_system_complete(file_system *self, fs_operation *operation);
/* At `next_tick_ns`. */
void file_system_tick(file_system *self);
