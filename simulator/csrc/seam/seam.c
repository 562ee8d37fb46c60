/* What all back ends share: checks, the files' life cycle, and the dispatch of each call. */
#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"
#include "simulator/csrc/seam/backend_ops.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

seam *seam_assemble(storage *files, runtime *tasks, error_report *error) {
    seam *io = files && tasks ? allocate(1, sizeof *io, error) : NULL;
    if (io) {
        *io = (seam){files, tasks};
        return io;
    }
    if (files)
        files->ops->close(files);
    if (tasks)
        tasks->ops->close(tasks);
    return NULL;
}

void seam_close(seam *io) {
    if (!io)
        return;
    io->storage->ops->close(io->storage);
    io->runtime->ops->close(io->runtime);
    free(io);
}

bool seam_finish(seam *io, seam_facts *facts, error_report *error) {
    *facts = (seam_facts){0};
    bool ok = io->storage->ops->finish(io->storage, facts, error);
    facts->cpu_ns += io->runtime->ops->cpu_ns(io->runtime);
    return ok;
}

static int open_nameless(const char *folder) {
    int descriptor = open(folder, O_CLOEXEC | O_RDWR | O_TMPFILE, 0600);
    if (descriptor >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return descriptor;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.spill-XXXXXX", folder);
    if ((descriptor = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    return descriptor;
}

static io_file *adopt(seam *io, io_file *opened, const char *name, error_report *error) {
    struct stat status;
    if (fstat(opened->descriptor, &status)) {
        FAIL_ERRNO(error, errno, "examine it", name);
        return NULL;
    }
    opened->is_block_device = S_ISBLK(status.st_mode);
    /* A block device's status has no size. */
    off_t size_bytes = opened->is_block_device ? lseek(opened->descriptor, 0, SEEK_END) : status.st_size;
    if (size_bytes < 0) {
        FAIL_ERRNO(error, errno, "find its size", name);
        return NULL;
    }
    opened->size_bytes = (uint64_t)size_bytes;
    if ((opened->path = strdup(name)))
        return io->storage->ops->adopt_file(io->storage, opened, error);
    FAIL_MEMORY(error);
    return NULL;
}

io_file *io_file_open(seam *io, uint32_t drive, const char *path, file_mode mode, error_report *error) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s%s", mode == FILE_SCRATCH ? "a spill file in " : "", path);
    int descriptor = mode == FILE_SCRATCH ? open_nameless(path) : open(path, O_CLOEXEC | O_RDONLY);
    io_file opened = {
        .source = path, .descriptor = descriptor, .drive = drive, .is_nameless = mode == FILE_SCRATCH};
    if (opened.descriptor < 0) {
        FAIL_ERRNO(error, errno, mode == FILE_READ ? "open it" : "create it", name);
        return NULL;
    }
    io_file *file = adopt(io, &opened, name, error);
    if (!file) {
        free(opened.path);
        close(opened.descriptor);
    }
    return file;
}

uint64_t io_file_size_bytes(const io_file *file) {
    return file->size_bytes;
}

bool io_file_extend(seam *io, io_file *file, uint64_t size_bytes, error_report *error) {
    if (size_bytes <= file->size_bytes)
        return true;
    if (!io->storage->ops->extend_file(io->storage, file, size_bytes, error))
        return false;
    file->size_bytes = size_bytes;
    return true;
}

uint64_t io_file_locate(seam *io, io_file *file, uint64_t offset_bytes, uint64_t *drive_offset_bytes) {
    return io->storage->ops->locate(io->storage, file, offset_bytes, drive_offset_bytes);
}

void io_file_close(seam *io, io_file *file) {
    if (!file)
        return;
    close(file->descriptor);
    free(file->path);
    io->storage->ops->release_file(io->storage, file, file->is_nameless);
}

/* Goes through a queue, so that wrappers see the trims as they see any request. */
static bool trim(seam *io, io_file *file, error_report *error) {
    io_queue *queue = io_queue_open(io, 1, error);
    bool ok = queue != NULL;
    for (uint64_t at = 0; ok && at < file->size_bytes; at += MAX_TRANSFER_BYTES) {
        uint32_t size_bytes = (uint32_t)MIN(file->size_bytes - at, (uint64_t)MAX_TRANSFER_BYTES);
        io_completion done;
        io_enqueue(queue, &(io_request){
                              .file = file, .op = OP_DISCARD, .offset_bytes = at, .size_bytes = size_bytes});
        ok = io_submit(io, queue, error) && io_reap(io, queue, 1, 1, &done, error) == 1;
    }
    io_queue_close(io, queue);
    return ok;
}

bool io_file_delete(seam *io, io_file *file, error_report *error) {
    bool ok = !io->storage->trims_deleted_files || trim(io, file, error);
    io_file_close(io, file);
    return ok;
}

io_queue *io_queue_open(seam *io, uint32_t depth, error_report *error) {
    if (!depth || depth > MAX_IO_DEPTH) {
        FAIL_INPUT(error, "an I/O depth of %u is outside the limits of 1 to %d", depth, MAX_IO_DEPTH);
        return NULL;
    }
    io_request *requests = allocate(depth, sizeof *requests, error);
    io_queue *queue = requests ? io->storage->ops->open_queue(io->storage, depth, error) : NULL;
    if (queue)
        *queue = (io_queue){.depth = depth, .requests = requests};
    else
        free(requests);
    return queue;
}

uint32_t io_queue_room(const io_queue *queue) {
    return queue->depth - queue->queued - queue->outstanding;
}

void io_enqueue(io_queue *queue, const io_request *request) {
    assert(io_queue_room(queue));
    assert(request->offset_bytes + request->size_bytes <= request->file->size_bytes);
    assert((request->offset_bytes | request->size_bytes | (uintptr_t)request->buffer) % SECTOR_BYTES == 0);
    queue->requests[queue->queued++] = *request;
}

bool io_submit(seam *io, io_queue *queue, error_report *error) {
    uint32_t taken = queue->queued ? io->storage->ops->submit(io->storage, queue, error) : 0;
    bool all_taken = taken == queue->queued;
    queue->outstanding += taken;
    queue->queued = 0;
    return all_taken;
}

bool check_transfer(const io_request *request, int64_t result, error_report *error) {
    const char *action = request->op == OP_READ ? "read" : "write";
    if (result == -EINVAL && (request->offset_bytes | request->size_bytes) % IO_ALIGNMENT_BYTES)
        return FAIL_INPUT(
            error, "%s: its drive refuses a transfer that is not a multiple of 4KiB; raise --transfer-unit",
            request->file->path);
    if (result < 0)
        return FAIL_ERRNO(error, (int)-result, action, request->file->path);
    if (result == request->size_bytes)
        return true;
    return FAIL(error, ERROR_SYSTEM, "%s: could %s only %" PRId64 " of %u bytes at offset %" PRIu64 "; %s",
                request->file->path, action, result, request->size_bytes, request->offset_bytes,
                request->op == OP_READ ? "the file has shrunk" : "the disk may be full");
}

ptrdiff_t io_reap(seam *io, io_queue *queue, uint32_t least, uint32_t most, io_completion *completions,
                  error_report *error) {
    assert(least <= most && least <= queue->outstanding);
    ptrdiff_t count = io->storage->ops->reap(io->storage, queue, least, most, completions, error);
    queue->outstanding = count < 0 ? 0 : queue->outstanding - (uint32_t)count;
    for (ptrdiff_t index = 0; index < count; index++)
        if (!check_transfer(&completions[index].request, completions[index].result, error))
            return -1;
    return count;
}

void io_queue_close(seam *io, io_queue *queue) {
    if (!queue)
        return;
    error_report unwanted = {0};
    io_completion done;
    while (queue->outstanding)
        io_reap(io, queue, 1, 1, &done, &unwanted);
    free(queue->requests);
    io->storage->ops->close_queue(io->storage, queue);
}

int64_t transfer_synchronously(const io_request *request) {
    int descriptor = request->file->descriptor;
    if (request->op == OP_FLUSH)
        return fdatasync(descriptor) ? -errno : 0;
    struct iovec rest;
    uint32_t count = 0;
    const struct iovec *parts = parts_of(request, &rest, &count);
    int64_t done_bytes = 0;
    for (size_t into_part_bytes = 0; count;) {
        /* After a short transfer, the part that it ended in is finished alone. */
        struct iovec partial = {(char *)parts->iov_base + into_part_bytes, parts->iov_len - into_part_bytes};
        ssize_t moved = (request->op == OP_READ ? preadv : pwritev)(
            descriptor, into_part_bytes ? &partial : parts, into_part_bytes ? 1 : (int)count,
            (off_t)request->offset_bytes + done_bytes);
        if (moved < 0 && errno != EINTR)
            return -errno;
        if (!moved)
            break;
        done_bytes += MAX(moved, 0);
        for (into_part_bytes += (size_t)MAX(moved, 0); count && into_part_bytes >= parts->iov_len; count--)
            into_part_bytes -= parts++->iov_len;
    }
    return done_bytes;
}

bool moves_head(uint64_t *head_bytes, uint64_t offset_bytes, uint64_t size_bytes) {
    uint64_t from_bytes = *head_bytes;
    *head_bytes = offset_bytes + size_bytes;
    return from_bytes && MAX(from_bytes, offset_bytes) - MIN(from_bytes, offset_bytes) >= 63 * SECTOR_BYTES;
}

int64_t seam_task_cpu_ns(seam *io) {
    return io->runtime->ops->task_cpu_ns(io->runtime);
}

int64_t seam_now_ns(seam *io) {
    return io->runtime->ops->now_ns(io->runtime);
}

int64_t seam_peek_ns(seam *io) {
    return io->runtime->ops->peek_ns(io->runtime);
}

void seam_charge(seam *io, work_kind kind, uint64_t count) {
    io->runtime->ops->charge(io->runtime, kind, count);
}

void seam_charge_visits(seam *io, uint64_t count, uint64_t structure_bytes) {
    if (structure_bytes > io->runtime->cache_bytes)
        seam_charge(
            io, WORK_MISS,
            (uint64_t)((double)count * (1 - (double)io->runtime->cache_bytes / (double)structure_bytes)));
}

seam_task *task_start(seam *io, void (*body)(void *argument), void *argument, error_report *error) {
    return io->runtime->ops->start(io->runtime, body, argument, error);
}

void task_join(seam *io, seam_task *task) {
    io->runtime->ops->join(io->runtime, task);
}

seam_lock *lock_create(seam *io, error_report *error) {
    return io->runtime->ops->create_lock(error);
}

void lock_destroy(seam *io, seam_lock *lock) {
    if (lock)
        io->runtime->ops->destroy_lock(lock);
}

void lock_acquire(seam *io, seam_lock *lock) {
    io->runtime->ops->acquire(io->runtime, lock);
}

void lock_release(seam *io, seam_lock *lock) {
    io->runtime->ops->release(io->runtime, lock);
}

bool lock_wait(seam *io, seam_lock *lock) {
    return io->runtime->ops->wait(io->runtime, lock);
}

void lock_signal(seam *io, seam_lock *lock) {
    io->runtime->ops->signal(io->runtime, lock);
}
