#include "simulator/csrc/emulator/backing.h"

#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

enum { TRANSFER_THREADS = 8, MAX_AT_ONCE_BYTES = 1 << 20, ZEROES_BYTES = 1 << 16 };
/* The kernel caches a write as one piece, and on ext4 a later small write costs in proportion to its piece.
 */
enum { MAX_WRITE_BYTES = 1 << 15 };

struct backing {
    int wake_descriptor;
    /* Changes under way on threads. One may hold the file's lock, for which the caller would then wait. */
    uint32_t changes_on_threads;
    bool cannot_try_reads; /* tmpfs, for one, cannot say whether a read would wait */
    pthread_mutex_t lock;
    pthread_cond_t has_transfer, has_sync;
    fifo to_transfer, to_sync, ended;
    bool has_ended, transfers_end, syncs_end;
    pthread_t threads[1 + TRANSFER_THREADS]; /* the first syncs */
    uint32_t thread_count;
};

/* These return 0 or an errno. */

static int read_all(backing_job *job) {
    for (uint32_t done_bytes = 0; done_bytes < job->size_bytes;) {
        ssize_t moved = pread(job->descriptor, job->data + done_bytes, job->size_bytes - done_bytes,
                              (off_t)(job->offset_bytes + done_bytes));
        if (moved > 0)
            done_bytes += (uint32_t)moved;
        else if (!moved && job->action == BACKING_READ_SOME)
            job->size_bytes = done_bytes;
        else if (!moved || errno != EINTR)
            return moved ? errno : EIO;
    }
    return 0;
}

int backing_write(int descriptor, const uint8_t *data, size_t size_bytes, uint64_t offset_bytes) {
    for (size_t done_bytes = 0; done_bytes < size_bytes;) {
        ssize_t moved =
            pwrite(descriptor, data + done_bytes, MIN(size_bytes - done_bytes, (size_t)MAX_WRITE_BYTES),
                   (off_t)(offset_bytes + done_bytes));
        if (moved >= 0)
            done_bytes += (size_t)moved;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int change_extents(int mode, const backing_job *job) {
    while (fallocate(job->descriptor, mode | FALLOC_FL_KEEP_SIZE, (off_t)job->offset_bytes, job->size_bytes))
        if (errno != EINTR)
            return errno;
    return 0;
}

static int zero(const backing_job *job) {
    static const uint8_t ZEROES[ZEROES_BYTES] = {0};
    int mode = job->action == BACKING_ZERO_IN_PLACE ? FALLOC_FL_ZERO_RANGE : FALLOC_FL_PUNCH_HOLE;
    int failure = change_extents(mode, job);
    if (failure != EOPNOTSUPP)
        return failure;
    failure = 0;
    for (uint64_t done_bytes = 0; job->action != BACKING_TRIM && !failure && done_bytes < job->size_bytes;
         done_bytes += ZEROES_BYTES)
        failure =
            backing_write(job->descriptor, ZEROES, MIN(job->size_bytes - done_bytes, (uint64_t)ZEROES_BYTES),
                          job->offset_bytes + done_bytes);
    return failure;
}

/* Reading a hole would fill the page cache with zeroes. */
static bool read_if_hole(backing_job *job) {
    if (job->action != BACKING_READ)
        return false;
    off_t data_at = lseek(job->descriptor, (off_t)job->offset_bytes, SEEK_DATA);
    if (data_at < 0 ? errno != ENXIO : (uint64_t)data_at < job->offset_bytes + job->size_bytes)
        return false;
    memset(job->data, 0, job->size_bytes);
    return true;
}

static bool reads(const backing_job *job) {
    return job->action == BACKING_READ || job->action == BACKING_READ_SOME;
}

static bool changes(const backing_job *job) {
    return !reads(job) && job->action != BACKING_CLOSE;
}

static int transfer(backing_job *job) {
    if (reads(job))
        return read_if_hole(job) ? 0 : read_all(job);
    if (job->action == BACKING_WRITE)
        return backing_write(job->descriptor, job->data, job->size_bytes, job->offset_bytes);
    if (job->action == BACKING_CLOSE)
        return close(job->descriptor) ? errno : 0;
    return job->action == BACKING_NOTHING ? 0 : zero(job);
}

/* With the lock held. */
static void announce_ended(backing *self) {
    __atomic_store_n(&self->has_ended, true, __ATOMIC_RELAXED);
    eventfd_write(self->wake_descriptor, 1);
}

/* With the lock held. */
static void pass_on(backing *self, backing_job *job) {
    if (job->is_durable && !job->failure_errno) {
        fifo_push(&self->to_sync, job);
        pthread_cond_signal(&self->has_sync);
    } else {
        fifo_push(&self->ended, job);
        announce_ended(self);
    }
}

static void *run_transfers(void *argument) {
    backing *self = argument;
    pthread_mutex_lock(&self->lock);
    while (fifo_first(&self->to_transfer) || !self->transfers_end) {
        backing_job *job = fifo_pop(&self->to_transfer);
        if (!job) {
            pthread_cond_wait(&self->has_transfer, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        job->failure_errno = transfer(job);
        if (changes(job))
            __atomic_fetch_sub(&self->changes_on_threads, 1, __ATOMIC_RELAXED);
        pthread_mutex_lock(&self->lock);
        pass_on(self, job);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* One sync serves a run of jobs for the same file. After one has failed, the kernel would report success for
 * the data that it lost. */
static void *run_syncs(void *argument) {
    backing *self = argument;
    int failure = 0;
    pthread_mutex_lock(&self->lock);
    while (fifo_first(&self->to_sync) || !self->syncs_end) {
        fifo batch = self->to_sync;
        if (!fifo_first(&batch)) {
            pthread_cond_wait(&self->has_sync, &self->lock);
            continue;
        }
        self->to_sync = (fifo){0};
        pthread_mutex_unlock(&self->lock);
        for (const backing_job *job = fifo_first(&batch), *next; job; job = next) {
            next = fifo_next(job);
            if (next && next->descriptor == job->descriptor && next->syncs_metadata >= job->syncs_metadata)
                continue;
            if ((job->syncs_metadata ? fsync : fdatasync)(job->descriptor) && !failure)
                failure = errno;
        }
        pthread_mutex_lock(&self->lock);
        for (backing_job *job; (job = fifo_pop(&batch));) {
            job->failure_errno = failure;
            fifo_push(&self->ended, job);
        }
        announce_ended(self);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

backing *backing_open(int wake_descriptor, error_report *error) {
    backing *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (backing){.wake_descriptor = wake_descriptor,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .has_transfer = PTHREAD_COND_INITIALIZER,
                      .has_sync = PTHREAD_COND_INITIALIZER};
    for (; self->thread_count < COUNT_OF(self->threads); self->thread_count++) {
        int failure = pthread_create(&self->threads[self->thread_count], NULL,
                                     self->thread_count ? run_transfers : run_syncs, self);
        if (failure) {
            report_errno(error, failure, "start", "a thread for the backing file");
            backing_close(self);
            return NULL;
        }
    }
    return self;
}

static void tell_to_end(backing *self, bool *flag, pthread_cond_t *condition) {
    pthread_mutex_lock(&self->lock);
    *flag = true;
    pthread_cond_broadcast(condition);
    pthread_mutex_unlock(&self->lock);
}

void backing_close(backing *self) {
    if (!self)
        return;
    tell_to_end(self, &self->transfers_end, &self->has_transfer);
    while (self->thread_count > 1)
        pthread_join(self->threads[--self->thread_count], NULL);
    tell_to_end(self, &self->syncs_end, &self->has_sync);
    if (self->thread_count)
        pthread_join(self->threads[0], NULL);
    free(self);
}

static bool read_from_cache(backing *self, backing_job *job) {
    if (read_if_hole(job))
        return true;
    if (!self->cannot_try_reads) {
        struct iovec whole = {job->data, job->size_bytes};
        ssize_t moved = preadv2(job->descriptor, &whole, 1, (off_t)job->offset_bytes, RWF_NOWAIT);
        self->cannot_try_reads = moved < 0 && errno == EOPNOTSUPP;
        if (!self->cannot_try_reads)
            return moved == (ssize_t)job->size_bytes;
    }
    return !read_all(job);
}

static bool transfer_at_once(backing *self, backing_job *job) {
    if (job->action == BACKING_NOTHING)
        return true;
    if (job->size_bytes > MAX_AT_ONCE_BYTES || __atomic_load_n(&self->changes_on_threads, __ATOMIC_RELAXED))
        return false;
    if (job->action == BACKING_WRITE)
        job->failure_errno = transfer(job);
    return job->action == BACKING_WRITE || (reads(job) && read_from_cache(self, job));
}

bool backing_start(backing *self, backing_job *job) {
    bool is_transferred = transfer_at_once(self, job);
    if (is_transferred && (!job->is_durable || job->failure_errno))
        return true;
    pthread_mutex_lock(&self->lock);
    if (is_transferred) {
        pass_on(self, job);
    } else {
        __atomic_fetch_add(&self->changes_on_threads, changes(job), __ATOMIC_RELAXED);
        fifo_push(&self->to_transfer, job);
        pthread_cond_signal(&self->has_transfer);
    }
    pthread_mutex_unlock(&self->lock);
    return false;
}

fifo backing_take_ended(backing *self) {
    pthread_mutex_lock(&self->lock);
    fifo ended = self->ended;
    self->ended = (fifo){0};
    __atomic_store_n(&self->has_ended, false, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&self->lock);
    return ended;
}

bool backing_has_ended(const backing *self) {
    return __atomic_load_n(&self->has_ended, __ATOMIC_RELAXED);
}
