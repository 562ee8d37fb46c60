#include "simulator/csrc/real_device.h"

#include "common/csrc/clock.h"
#include "common/csrc/fail.h"
#include "common/csrc/random.h"
#include "common/csrc/slab.h"
#include "device_models/csrc/device_ops.h"
#include "simulator/csrc/seam/physical/io_engine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum { MOST_DEPTH = 1024, MOST_THREADS = 64, PAGE_BYTES = 4096 };
/* Requests take turns over this much of a buffer, so that few share data or memory. */
enum { POOL_BYTES = 16 << 20 };
#define BUFFER_BYTES ((size_t)POOL_BYTES + MAX_TRANSFER_BYTES + (1 << 20))
/* A sleep can overrun by this much, so the rest of a wait is spent polling. */
enum { POLLED_NS = 300000, LONGEST_SLEEP_NS = 50000000 };

/* The kernel's interfaces have no flags for these flushes, so each is a request of its own. */
typedef enum { STEP_FLUSH_BEFORE, STEP_TRANSFER, STEP_FLUSH_AFTER, STEP_DONE } step;

typedef struct {
    fifo_link link;
    device_completion completion;
    io_request current;
    step at;
} real_request;

typedef struct {
    char *bytes;
    size_t next, ready_bytes;
} data_buffer;

typedef struct {
    device base;
    const real_target *target;
    job_control *job;
    real_facts facts;
    const io_engine *kind;
    void *engine;
    io_file file;
    data_buffer buffers[2]; /* by operation */
    random_stream random;
    slab records;
    fifo waiting, finished;
    int64_t start_ns;
    uint32_t in_flight;
    uint32_t free_slots[MOST_DEPTH];
    real_request *slots[MOST_DEPTH];
} real_device;

static int64_t read_clock(real_device *self) {
    int64_t now_ns = monotonic_ns();
    self->start_ns = self->start_ns ? self->start_ns : now_ns;
    return self->base.now_ns = now_ns - self->start_ns;
}

static void make_ready(real_device *self, data_buffer *buffer, size_t end_bytes) {
    for (; buffer->ready_bytes < end_bytes; buffer->ready_bytes += sizeof(uint64_t)) {
        uint64_t word = random_bits(&self->random);
        memcpy(buffer->bytes + buffer->ready_bytes, &word, sizeof word);
    }
}

static void *buffer_for(real_device *self, request_op op, size_t size_bytes) {
    data_buffer *buffer = &self->buffers[op];
    size_t start = buffer->next + size_bytes <= POOL_BYTES ? buffer->next : 0;
    make_ready(self, buffer, start + size_bytes);
    buffer->next = start + (size_bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    return buffer->bytes + start;
}

/* No engine can queue a discard, so the others wait for it. One of part of a block has no effect. */
static bool discard(real_device *self, const block_request *request) {
    uint64_t block_bytes = self->target->block_bytes;
    uint64_t start = (request->offset_bytes + block_bytes - 1) / block_bytes * block_bytes;
    uint64_t end = (request->offset_bytes + request->size_bytes) / block_bytes * block_bytes;
    uint64_t range[] = {start, end - start};
    int descriptor = self->file.descriptor;
    self->facts.discards++;
    if (end <= start ||
        !(self->target->is_block_device ? ioctl(descriptor, BLKDISCARD, range)
                                        : fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                                    (off_t)start, (off_t)range[1])))
        return true;
    self->facts.discards_refused++;
    return errno == EOPNOTSUPP || FAIL_ERRNO(&self->base.error, errno, "discard", self->target->path);
}

static io_request transfer_of(real_device *self, const block_request *request) {
    uint64_t block_bytes = self->target->block_bytes,
             start = request->offset_bytes / block_bytes * block_bytes;
    uint64_t size_bytes =
        (request->offset_bytes + request->size_bytes - start + block_bytes - 1) / block_bytes * block_bytes;
    self->facts.widened += size_bytes != request->size_bytes;
    self->facts.moved_bytes[request->op] += size_bytes;
    return (io_request){.file = &self->file,
                        .op = request->op,
                        .offset_bytes = start,
                        .size_bytes = (uint32_t)size_bytes,
                        .buffer = buffer_for(self, request->op, size_bytes)};
}

/* Starts the first step that the request needs from `at` on, or finishes it. */
static bool continue_request(real_device *self, real_request *record, step at) {
    const block_request *request = &record->completion.request;
    if (at == STEP_FLUSH_BEFORE && !(request->flags & REQUEST_PREFLUSH))
        at = STEP_TRANSFER;
    if (at == STEP_TRANSFER && request->op == OP_DISCARD) {
        if (!discard(self, request))
            return false;
        at = STEP_FLUSH_AFTER;
    }
    if (at == STEP_DONE || (at == STEP_FLUSH_AFTER && !(request->flags & REQUEST_FUA))) {
        record->completion.completed_ns = read_clock(self);
        fifo_push(&self->finished, record);
        return true;
    }
    record->at = at;
    record->current = at == STEP_TRANSFER && request->op != OP_FLUSH
                          ? transfer_of(self, request)
                          : (io_request){.file = &self->file, .op = OP_FLUSH};
    uint32_t slot = self->free_slots[self->in_flight];
    self->slots[slot] = record;
    self->kind->prepare(self->engine, slot, &record->current);
    if (!self->kind->start(self->engine, 1))
        return FAIL_ERRNO(&self->base.error, errno, "submit I/O", self->target->path);
    self->in_flight++;
    return true;
}

static bool start_waiting(real_device *self) {
    for (real_request *record; self->in_flight < self->facts.depth && (record = fifo_pop(&self->waiting));)
        if (!continue_request(self, record, STEP_FLUSH_BEFORE))
            return false;
    return true;
}

static bool submit(device *drive, const block_request *request, uint64_t tag) {
    real_device *self = (real_device *)drive;
    real_request *record = slab_take(&self->records, &drive->error);
    if (!record)
        return false;
    record->completion = (device_completion){.request = *request, .tag = tag};
    self->facts.requests++;
    self->facts.late_sum_ns += (double)(drive->now_ns - request->time_ns);
    fifo_push(&self->waiting, record);
    return start_waiting(self);
}

static bool collect_one(real_device *self, bool wait) {
    slot_result done;
    int found = self->kind->collect(self->engine, wait, &done);
    if (found <= 0) {
        self->in_flight = found ? 0 : self->in_flight;
        return !found || FAIL_ERRNO(&self->base.error, errno, "wait for I/O", self->target->path);
    }
    self->free_slots[--self->in_flight] = done.slot;
    real_request *record = self->slots[done.slot];
    return check_transfer(&record->current, done.result, &self->base.error) &&
           continue_request(self, record, record->at + 1) && start_waiting(self);
}

static bool advance(device *drive, int64_t until_ns, device_completion *completion) {
    real_device *self = (real_device *)drive;
    while (!fifo_first(&self->finished)) {
        if (self->in_flight && !collect_one(self, until_ns == NEVER_NS))
            return false;
        if (fifo_first(&self->finished))
            break;
        int64_t left_ns = until_ns - read_clock(self);
        if (left_ns <= 0 || (!self->in_flight && until_ns == NEVER_NS) ||
            !job_continues(self->job, &drive->error))
            return false;
        if (!self->in_flight && left_ns > POLLED_NS)
            nanosleep(&(struct timespec){.tv_nsec = MIN(left_ns - POLLED_NS, LONGEST_SLEEP_NS)}, NULL);
    }
    real_request *record = fifo_pop(&self->finished);
    *completion = record->completion;
    slab_give(&self->records, record);
    return true;
}

/* It cannot know when a request will end, so the answer is always to look again. */
static int64_t next_event_ns(const device *drive) {
    const real_device *self = (const real_device *)drive;
    return self->in_flight || fifo_first(&self->finished) ? drive->now_ns : NEVER_NS;
}

static void close_device(device *drive) {
    real_device *self = (real_device *)drive;
    slot_result unwanted;
    while (self->in_flight && self->kind->collect(self->engine, true, &unwanted) > 0)
        self->in_flight--;
    if (self->engine)
        self->kind->close(self->engine);
    for (size_t op = 0; op < COUNT_OF(self->buffers); op++)
        if (self->buffers[op].bytes)
            munmap(self->buffers[op].bytes, BUFFER_BYTES);
    slab_free(&self->records);
    free(self);
}

static bool prepare(real_device *self, error_report *error) {
    self->kind = choose_io_engine(&self->facts.io_engine, error);
    if (!self->kind)
        return false;
    self->facts.depth = self->facts.io_engine == IO_ENGINE_THREADS ? MOST_THREADS : MOST_DEPTH;
    self->base.queue_depth = self->base.backlog = self->facts.depth;
    for (uint32_t slot = 0; slot < self->facts.depth; slot++)
        self->free_slots[slot] = slot;
    for (size_t op = 0; op < COUNT_OF(self->buffers); op++) {
        void *bytes = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (bytes == MAP_FAILED)
            return FAIL_MEMORY(error);
        self->buffers[op].bytes = bytes;
        make_ready(self, &self->buffers[op], POOL_BYTES);
    }
    self->engine = self->kind->open(self->facts.depth);
    return self->engine || FAIL(error, ERROR_SYSTEM, "cannot set up %s: %s; choose another --io-engine",
                                self->kind->name, strerror(errno));
}

device *real_device_open(const real_target *target, job_control *job, error_report *error) {
    static const device_ops ops = {
        .submit = submit, .next_event_ns = next_event_ns, .advance = advance, .close = close_device};
    real_device *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->base = (device){.ops = &ops, .capacity_bytes = target->capacity_bytes, .is_real = true};
    self->target = target;
    self->job = job;
    self->facts.io_engine = target->io_engine;
    self->file = (io_file){.path = (char *)target->path, .descriptor = target->descriptor};
    self->random = random_open(target->seed, 0);
    self->records.record_bytes = sizeof(real_request);
    if (prepare(self, error))
        return &self->base;
    close_device(&self->base);
    return NULL;
}

const real_facts *real_device_facts(const device *drive) {
    return &((const real_device *)drive)->facts;
}
