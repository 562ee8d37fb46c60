/* What a back end implements: storage, which wrappers can stack on, and a runtime for time and tasks. */
#pragma once

#include "simulator/csrc/seam/backends.h"
#include "simulator/csrc/seam/seam.h"

/* A back end's own records begin with these. */
struct io_file {
    char *path;
    const char *source; /* what it was opened by; valid only in `adopt_file` */
    int descriptor;
    uint32_t drive;
    bool is_nameless, is_block_device;
    uint64_t size_bytes;
};

struct io_queue {
    uint32_t depth, queued, outstanding;
    io_request *requests; /* those queued and not yet submitted */
};

typedef struct storage storage;

typedef struct {
    /* Returns a record for a file that the seam has opened, with `opened` copied in. */
    io_file *(*adopt_file)(storage *self, const io_file *opened, error_report *error);
    bool (*extend_file)(storage *self, io_file *file, uint64_t size_bytes, error_report *error);
    uint64_t (*locate)(storage *self, io_file *file, uint64_t offset_bytes, uint64_t *drive_offset_bytes);
    void (*release_file)(storage *self, io_file *file, bool deleted);
    io_queue *(*open_queue)(storage *self, uint32_t depth, error_report *error);
    /* Submits the queue's requests in order, and returns how many it took: fewer only on failure. */
    uint32_t (*submit)(storage *self, io_queue *queue, error_report *error);
    /* -1 means that the queue is broken, and nothing more will come from it. */
    ptrdiff_t (*reap)(storage *self, io_queue *queue, uint32_t least, uint32_t most,
                      io_completion *completions, error_report *error);
    void (*close_queue)(storage *self, io_queue *queue);
    bool (*finish)(storage *self, seam_facts *facts, error_report *error);
    void (*close)(storage *self);
} storage_ops;

struct storage {
    const storage_ops *ops;
    bool trims_deleted_files;
};

typedef struct runtime runtime;

typedef struct {
    int64_t (*now_ns)(runtime *self);
    int64_t (*peek_ns)(runtime *self);
    void (*charge)(runtime *self, work_kind kind, uint64_t count);
    int64_t (*task_cpu_ns)(runtime *self);
    int64_t (*cpu_ns)(runtime *self);
    seam_task *(*start)(runtime *self, void (*body)(void *), void *argument, error_report *error);
    void (*join)(runtime *self, seam_task *task);
    seam_lock *(*create_lock)(error_report *error);
    void (*destroy_lock)(seam_lock *lock);
    void (*acquire)(runtime *self, seam_lock *lock);
    void (*release)(runtime *self, seam_lock *lock);
    bool (*wait)(runtime *self, seam_lock *lock);
    void (*signal)(runtime *self, seam_lock *lock);
    void (*close)(runtime *self);
} runtime_ops;

struct runtime {
    const runtime_ops *ops;
    uint64_t cache_bytes; /* of a modelled host */
};

struct seam {
    storage *storage;
    runtime *runtime;
};

/* Takes over both parts. If either is NULL, closes the other and returns NULL. */
seam *seam_assemble(storage *files, runtime *tasks, error_report *error);

/* Carries out a request with plain system calls, and returns what `io_completion.result` holds. */
int64_t transfer_synchronously(const io_request *request);

/* Reports a result that is an error, or short. */
bool check_transfer(const io_request *request, int64_t result, error_report *error);

/* The request's buffers. `single` is room for the list, if it has only one. */
static inline const struct iovec *parts_of(const io_request *request, struct iovec *single, uint32_t *count) {
    *single = (struct iovec){request->buffer, request->size_bytes};
    *count = request->part_count ? request->part_count : 1;
    return request->part_count ? request->parts : single;
}

/*
 * Whether a transfer seeks, which "Revisiting Database Storage Optimizations on Flash" defines as a jump of
 * 63 sectors. `head_bytes` is where the drive's last transfer ended, or 0 before the first, and is moved on.
 */
bool moves_head(uint64_t *head_bytes, uint64_t offset_bytes, uint64_t size_bytes);
