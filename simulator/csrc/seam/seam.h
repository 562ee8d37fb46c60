/*
 * The seam: all that the engine knows of the outside. It owns files, I/O, the clock and tasks, and behaves
 * the same on a physical drive with threads as on modelled drives in virtual time.
 */
#pragma once

#include "common/csrc/request.h"
#include "common/csrc/work.h"

#include <stdbool.h>
#include <sys/uio.h>

typedef struct seam seam;
typedef struct io_file io_file;
typedef struct io_queue io_queue;
typedef struct seam_task seam_task;
typedef struct seam_lock seam_lock;

/* Offsets, sizes and buffers are whole sectors. Any drive takes multiples of IO_ALIGNMENT_BYTES, and most
 * less. */
enum { IO_ALIGNMENT_BYTES = 4096, MAX_IO_DEPTH = 4096, MAX_IO_PARTS = 1024, MAX_IO_CLIENTS = 64 };

/* Files. `drive` numbers the drives that share the clock. On physical ones the path decides, and it only
 * keeps their seeks and traces apart. */

/* The path of a scratch file is its folder. It has no name there, so not even a crash leaves it behind. */
typedef enum { FILE_READ, FILE_SCRATCH } file_mode;

io_file *io_file_open(seam *io, uint32_t drive, const char *path, file_mode mode, error_report *error);
uint64_t io_file_size_bytes(const io_file *file);
bool io_file_extend(seam *io, io_file *file, uint64_t size_bytes, error_report *error);
/* Finds a byte of the file on its drive, and returns how many bytes lie next to each other from there. */
uint64_t io_file_locate(seam *io, io_file *file, uint64_t offset_bytes, uint64_t *drive_offset_bytes);
void io_file_close(seam *io, io_file *file);
/* Trims a scratch file's space, and closes it even if that fails. */
bool io_file_delete(seam *io, io_file *file, error_report *error);

/* I/O. A queue belongs to one task. A buffer belongs to the queue from `io_enqueue` until it is reaped. */

typedef struct {
    io_file *file;
    void *buffer;
    uint64_t offset_bytes, tag;
    uint32_t size_bytes;
    request_op op; /* a read, a write or a flush */
    /* In place of `buffer`, several that are filled in turn. The list too belongs to the queue. */
    const struct iovec *parts;
    uint32_t part_count;
    io_account *account; /* may be NULL */
} io_request;

typedef struct {
    io_request request;
    uint64_t number; /* in order of submission */
    uint32_t seeks;
    int64_t submitted_ns, completed_ns;
    int64_t result;                 /* bytes transferred, or minus an errno */
    int64_t part_ns[LATENCY_PARTS]; /* from a model; otherwise 0 */
} io_completion;

io_queue *io_queue_open(seam *io, uint32_t depth, error_report *error);
/* How many more requests it can take. */
uint32_t io_queue_room(const io_queue *queue);
void io_enqueue(io_queue *queue, const io_request *request);
bool io_submit(seam *io, io_queue *queue, error_report *error);
/* Waits for `least` completions and takes up to `most`. Returns how many, or -1 if any request failed. */
ptrdiff_t io_reap(seam *io, io_queue *queue, uint32_t least, uint32_t most, io_completion *completions,
                  error_report *error);
/* Waits for whatever is outstanding, so that buffers can be freed afterwards. */
void io_queue_close(seam *io, io_queue *queue);

/* Time. Work takes the host profile's time on a model, and its own on a real machine. */

int64_t seam_now_ns(seam *io);
/* Reads the time without yielding to other tasks, so it changes no modelled result. It can be early, because
 * the task's latest work may still have to wait for a core. */
int64_t seam_peek_ns(seam *io);
/* The CPU time that the calling task has used. */
int64_t seam_task_cpu_ns(seam *io);
void seam_charge(seam *io, work_kind kind, uint64_t count);
/* Charges for the cache misses of visits to random places in a structure of this size. */
void seam_charge_visits(seam *io, uint64_t count, uint64_t structure_bytes);

/* Tasks, and locks that can also be waited on. */

seam_task *task_start(seam *io, void (*body)(void *argument), void *argument, error_report *error);
void task_join(seam *io, seam_task *task);

seam_lock *lock_create(seam *io, error_report *error);
void lock_destroy(seam *io, seam_lock *lock);
void lock_acquire(seam *io, seam_lock *lock);
void lock_release(seam *io, seam_lock *lock);
/* Gives up the lock until a signal, then takes it again. False if the back end has failed, so none may come.
 */
bool lock_wait(seam *io, seam_lock *lock);
/* Wakes every task that waits on the lock. */
void lock_signal(seam *io, seam_lock *lock);
