/* Physical storage: direct, asynchronous I/O on the drive that holds each file. */
#include "common/csrc/fail.h"
#include "common/csrc/fifo.h"
#include "common/csrc/file_flags.h"
#include "common/csrc/numbers.h"
#include "simulator/csrc/seam/physical/file_map.h"
#include "simulator/csrc/seam/physical/io_engine.h"
#include "simulator/csrc/seam/physical/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Files whose location the file system does not report get placeholder locations, this far apart. */
#define PLACEHOLDER_SPACING_BYTES (UINT64_C(1) << 36)

static const io_engine *const ENGINES[] = {
    [IO_ENGINE_URING] = &URING_ENGINE, [IO_ENGINE_AIO] = &AIO_ENGINE, [IO_ENGINE_THREADS] = &THREADS_ENGINE};

typedef struct {
    io_file base;
    file_map map;
    uint64_t made_up_start_bytes;
    bool is_on_btrfs;
} physical_file;

typedef struct {
    io_queue base;
    fifo_link retired;
    void *engine;
    io_completion *slots;
    uint32_t *free_slots, free_count;
} physical_queue;

typedef struct {
    storage base;
    runtime *clock;
    io_engine_kind engine_kind;
    atomic_bool location_unknown;
    atomic_uint files_opened;
    pthread_mutex_t mutex; /* guards the rest, and the files' maps */
    uint64_t submissions, head_bytes[2];
    /* Closing an AIO context takes tens of milliseconds, so queues are closed after the timed work. */
    fifo retired;
    char **paths; /* of the files used, each once, for the caller to check */
    size_t path_count, path_capacity;
} physical_storage;

static const io_engine *engine_of(const storage *self) {
    return ENGINES[((const physical_storage *)self)->engine_kind];
}

static void release_file(storage *self, io_file *file, bool deleted) {
    (void)self;
    (void)deleted;
    free(((physical_file *)file)->map.extents);
    free(file);
}

static bool note_path(physical_storage *self, const char *path, error_report *error) {
    for (size_t index = 0; index < self->path_count; index++)
        if (!strcmp(self->paths[index], path))
            return true;
    if (self->path_count == self->path_capacity) {
        char **larger = (char **)enlarge((void *)self->paths, &self->path_capacity, sizeof *larger, error);
        if (!larger)
            return false;
        self->paths = larger;
    }
    char *copy = strdup(path);
    if (!copy)
        return FAIL_MEMORY(error);
    self->paths[self->path_count++] = copy;
    return true;
}

static io_file *adopt_file(storage *base, const io_file *opened, error_report *error) {
    physical_storage *self = (physical_storage *)base;
    if (opened->is_nameless)
        file_keep_in_place(opened->descriptor);
    if (fcntl(opened->descriptor, F_SETFL, O_DIRECT)) {
        FAIL_INPUT(error,
                   "%s: its file system has no direct I/O, so the times would be of memory; use a folder on "
                   "the drive to be measured, under ext4, XFS or Btrfs",
                   opened->path);
        return NULL;
    }
    pthread_mutex_lock(&self->mutex);
    bool noted = note_path(self, opened->source, error);
    pthread_mutex_unlock(&self->mutex);
    if (!noted)
        return NULL;
    physical_file *file = allocate(1, sizeof *file, error);
    if (!file)
        return NULL;
    *file = (physical_file){.base = *opened,
                            .made_up_start_bytes = self->files_opened++ * PLACEHOLDER_SPACING_BYTES,
                            .is_on_btrfs = file_is_on_btrfs(opened->descriptor)};
    if (file_map_extend(&file->map, opened->descriptor, opened->size_bytes, error))
        return &file->base;
    release_file(base, &file->base, false);
    return NULL;
}

static bool extend_file(storage *base, io_file *file, uint64_t size_bytes, error_report *error) {
    physical_storage *self = (physical_storage *)base;
    /* Writes that have to allocate, or that extend the file, are not asynchronous. */
    if (fallocate(file->descriptor, 0, (off_t)file->size_bytes, (off_t)(size_bytes - file->size_bytes)) &&
        (errno != EOPNOTSUPP || ftruncate(file->descriptor, (off_t)size_bytes)))
        return FAIL_ERRNO(error, errno, "extend it", file->path);
    pthread_mutex_lock(&self->mutex);
    bool ok = file_map_extend(&((physical_file *)file)->map, file->descriptor, size_bytes, error);
    pthread_mutex_unlock(&self->mutex);
    return ok;
}

static uint64_t locate_while_locked(physical_storage *self, const physical_file *file, uint64_t offset_bytes,
                                    uint64_t *drive_offset_bytes) {
    if (offset_bytes < file->map.known_bytes)
        return file_map_locate(&file->map, offset_bytes, drive_offset_bytes);
    self->location_unknown = true;
    *drive_offset_bytes = file->made_up_start_bytes + offset_bytes;
    return UINT64_MAX - *drive_offset_bytes;
}

static uint64_t locate(storage *base, io_file *file, uint64_t offset_bytes, uint64_t *drive_offset_bytes) {
    physical_storage *self = (physical_storage *)base;
    pthread_mutex_lock(&self->mutex);
    uint64_t run_bytes = locate_while_locked(self, (physical_file *)file, offset_bytes, drive_offset_bytes);
    pthread_mutex_unlock(&self->mutex);
    return run_bytes;
}

static void note_submission(physical_storage *self, io_completion *record) {
    const io_request *request = &record->request;
    pthread_mutex_lock(&self->mutex);
    record->number = self->submissions++;
    for (uint64_t at = 0, run_bytes = 0, start_bytes = 0; at < request->size_bytes; at += run_bytes) {
        run_bytes = locate_while_locked(self, (physical_file *)request->file, request->offset_bytes + at,
                                        &start_bytes);
        run_bytes = MIN(run_bytes, request->size_bytes - at);
        record->seeks += moves_head(&self->head_bytes[request->file->drive != 0], start_bytes, run_bytes);
    }
    pthread_mutex_unlock(&self->mutex);
}

static int64_t destroy_queue(const storage *self, physical_queue *queue) {
    int64_t cpu_ns = queue->engine ? engine_of(self)->close(queue->engine) : 0;
    free(queue->slots);
    free(queue->free_slots);
    free(queue);
    return cpu_ns;
}

static void close_queue(storage *base, io_queue *queue) {
    physical_storage *self = (physical_storage *)base;
    pthread_mutex_lock(&self->mutex);
    fifo_push(&self->retired, &((physical_queue *)queue)->retired);
    pthread_mutex_unlock(&self->mutex);
}

static physical_queue *queue_of(fifo_link *retired) {
    return retired ? (physical_queue *)((char *)retired - offsetof(physical_queue, retired)) : NULL;
}

/* One of this depth that is not broken, or NULL. */
static physical_queue *take_retired(physical_storage *self, uint32_t depth) {
    pthread_mutex_lock(&self->mutex);
    fifo_link *before = NULL, *link = fifo_first(&self->retired);
    for (; link && (queue_of(link)->base.depth != depth || queue_of(link)->free_count != depth);
         link = link->next)
        before = link;
    if (link)
        fifo_take_after(&self->retired, before);
    pthread_mutex_unlock(&self->mutex);
    return queue_of(link);
}

static io_queue *open_queue(storage *self, uint32_t depth, error_report *error) {
    physical_queue *queue = take_retired((physical_storage *)self, depth);
    if (queue)
        return &queue->base;
    queue = allocate(1, sizeof *queue, error);
    if (!queue)
        return NULL;
    queue->slots = allocate(depth, sizeof *queue->slots, error);
    queue->free_slots = allocate(depth, sizeof *queue->free_slots, error);
    queue->engine = queue->slots && queue->free_slots ? engine_of(self)->open(depth) : NULL;
    if (!queue->engine) {
        FAIL(error, ERROR_SYSTEM,
             "cannot set up %s for %u requests: %s; lower the depth, or choose another --io-engine",
             engine_of(self)->name, depth, strerror(errno));
        destroy_queue(self, queue);
        return NULL;
    }
    for (; queue->free_count < depth; queue->free_count++)
        queue->free_slots[queue->free_count] = queue->free_count;
    return &queue->base;
}

static int64_t now_ns(const storage *self) {
    runtime *clock = ((const physical_storage *)self)->clock;
    return clock->ops->now_ns(clock);
}

static void touch_pages(volatile char *bytes, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += IO_ALIGNMENT_BYTES)
        bytes[at] = 0;
    if (size_bytes)
        bytes[size_bytes - 1] = 0;
}

/* Btrfs reads through the page cache into memory that has not been touched yet. */
static void touch_buffers(const io_request *request) {
    if (request->op != OP_READ || !((const physical_file *)request->file)->is_on_btrfs)
        return;
    if (!request->part_count)
        touch_pages(request->buffer, request->size_bytes);
    for (uint32_t part = 0; part < request->part_count; part++)
        touch_pages(request->parts[part].iov_base, request->parts[part].iov_len);
}

static uint32_t submit(storage *self, io_queue *submitted, error_report *error) {
    physical_queue *queue = (physical_queue *)submitted;
    int64_t submitted_ns = now_ns(self);
    for (uint32_t index = 0; index < submitted->queued; index++) {
        uint32_t slot = queue->free_slots[queue->free_count - 1 - index];
        queue->slots[slot] =
            (io_completion){.request = submitted->requests[index], .submitted_ns = submitted_ns};
        note_submission((physical_storage *)self, &queue->slots[slot]);
        touch_buffers(&queue->slots[slot].request);
        engine_of(self)->prepare(queue->engine, slot, &queue->slots[slot].request);
    }
    uint32_t started = engine_of(self)->start(queue->engine, submitted->queued);
    queue->free_count -= started;
    if (started < submitted->queued)
        FAIL_ERRNO(error, errno, "submit I/O", submitted->requests[started].file->path);
    return started;
}

static ptrdiff_t reap(storage *self, io_queue *reaped, uint32_t least, uint32_t most,
                      io_completion *completions, error_report *error) {
    physical_queue *queue = (physical_queue *)reaped;
    uint32_t count = 0;
    for (; count < most && count < reaped->outstanding; count++) {
        slot_result done;
        int found = engine_of(self)->collect(queue->engine, count < least, &done);
        if (found < 0) {
            FAIL_ERRNO(error, errno, "wait for I/O", engine_of(self)->name);
            return -1;
        }
        if (!found)
            break;
        completions[count] = queue->slots[done.slot];
        completions[count].result = done.result;
        completions[count].completed_ns = now_ns(self);
        queue->free_slots[queue->free_count++] = done.slot;
    }
    return count;
}

static int64_t destroy_retired(physical_storage *self) {
    int64_t cpu_ns = 0;
    for (physical_queue *queue; (queue = queue_of(fifo_pop(&self->retired)));)
        cpu_ns += destroy_queue(&self->base, queue);
    return cpu_ns;
}

static bool finish(storage *base, seam_facts *facts, error_report *error) {
    (void)error;
    physical_storage *self = (physical_storage *)base;
    facts->cpu_ns += destroy_retired(self);
    facts->io_engine = self->engine_kind;
    facts->paths = self->paths;
    facts->path_count = self->path_count;
    facts->location_unknown = self->location_unknown;
    return true;
}

static void close_storage(storage *base) {
    physical_storage *self = (physical_storage *)base;
    destroy_retired(self);
    for (size_t index = 0; index < self->path_count; index++)
        free(self->paths[index]);
    free((void *)self->paths);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

const io_engine *choose_io_engine(io_engine_kind *kind, error_report *error) {
    bool any = *kind == IO_ENGINE_AUTO;
    for (*kind = any ? IO_ENGINE_URING : *kind;; (*kind)++) {
        void *trial = ENGINES[*kind]->open(1);
        if (trial) {
            ENGINES[*kind]->close(trial);
            return ENGINES[*kind];
        }
        if (!any || *kind == IO_ENGINE_THREADS) {
            FAIL_INPUT(error, "this machine refuses %s: %s; choose another --io-engine", ENGINES[*kind]->name,
                       strerror(errno));
            return NULL;
        }
    }
}

seam *seam_open_physical(io_engine_kind engine, error_report *error) {
    static const storage_ops ops = {adopt_file, extend_file, locate,      release_file, open_queue,
                                    submit,     reap,        close_queue, finish,       close_storage};
    runtime *clock = choose_io_engine(&engine, error) ? threads_open(error) : NULL;
    physical_storage *self = clock ? allocate(1, sizeof *self, error) : NULL;
    if (self) {
        self->base.ops = &ops;
        self->clock = clock;
        self->engine_kind = engine;
        pthread_mutex_init(&self->mutex, NULL);
    }
    return seam_assemble((storage *)self, clock, error);
}
