/*
 * The host's I/O scheduler, as a wrapper on storage. Requests wait here, and a fixed number of dispatchers
 * each carry one at a time to the drive. They are tasks of the seam, so this is the same on both back ends.
 *
 * Both policies send the request with the lowest rank. For FIFO that is its number. For fair queueing it is
 * its start tag, in bytes, from Goyal, Vin and Cheng, "Start-time Fair Queueing".
 */
#include "common/csrc/event_queue.h"
#include "common/csrc/fail.h"
#include "common/csrc/slab.h"
#include "simulator/csrc/seam/wrapper.h"

#include <errno.h>
#include <stdlib.h>

/* Each task sleeps on a doorbell (a lock to wait on) of its own, so that waking it does not wake every other.
 */
typedef struct {
    seam_lock *lock;
    bool rung;
} doorbell;

typedef struct {
    io_queue base;
    fifo_link abandoned;
    doorbell bell;
    fifo finished;
    uint32_t finished_count;
} client_queue;

typedef struct {
    fifo_link link;
    client_queue *queue;
    io_completion completion;
} held_request;

typedef struct io_scheduler io_scheduler;

typedef struct {
    fifo_link idle;
    io_scheduler *owner;
    io_queue *queue;
    seam_task *task;
    doorbell bell;
} dispatcher;

struct io_scheduler {
    storage_wrapper wrapper;
    seam below;
    scheduling_policy policy;
    uint32_t depth;
    dispatcher *dispatchers;
    seam_lock *lock; /* guards the rest, and what each queue has finished */
    event_queue waiting;
    slab records;
    fifo idle, abandoned;
    int64_t served_rank, finish_tags[MAX_IO_CLIENTS];
    bool closing;
    error_report error;
};

static void ring(seam *io, doorbell *bell) {
    lock_acquire(io, bell->lock);
    bell->rung = true;
    lock_signal(io, bell->lock);
    lock_release(io, bell->lock);
}

/* Gives up the scheduler's lock while it sleeps. False if the back end has failed. */
static bool await(io_scheduler *self, doorbell *bell) {
    seam *io = &self->below;
    bool alive = true;
    lock_release(io, self->lock);
    lock_acquire(io, bell->lock);
    while (alive && !bell->rung)
        alive = lock_wait(io, bell->lock);
    bell->rung = false;
    lock_release(io, bell->lock);
    lock_acquire(io, self->lock);
    return alive;
}

static void carry_out(dispatcher *self, io_completion *completion, error_report *error) {
    storage *inner = self->owner->below.storage;
    completion->result = -EIO;
    io_enqueue(self->queue, &completion->request);
    if (!io_submit(&self->owner->below, self->queue, error))
        return;
    /* Not `io_reap`, because a failed transfer is for the request's owner to report. */
    inner->ops->reap(inner, self->queue, 1, 1, completion, error);
    self->queue->outstanding = 0;
}

static void dispatch(void *argument) {
    dispatcher *self = argument;
    io_scheduler *owner = self->owner;
    seam *io = &owner->below;
    lock_acquire(io, owner->lock);
    for (bool alive = true; alive && !owner->closing;) {
        if (!owner->waiting.count) {
            fifo_push(&owner->idle, self);
            alive = await(owner, &self->bell);
            continue;
        }
        event next = event_queue_pop(&owner->waiting);
        held_request *held = next.subject;
        owner->served_rank = next.time_ns;
        lock_release(io, owner->lock);
        error_report error = {0};
        int64_t cpu_before_ns = seam_task_cpu_ns(io);
        carry_out(self, &held->completion, &error);
        int64_t cpu_ns = seam_task_cpu_ns(io) - cpu_before_ns;
        lock_acquire(io, owner->lock);
        if (error.kind != ERROR_NONE)
            FAIL_FROM(&owner->error, &error);
        if (held->completion.request.account)
            held->completion.request.account->dispatch_cpu_ns += cpu_ns;
        fifo_push(&held->queue->finished, held);
        held->queue->finished_count++;
        ring(io, &held->queue->bell);
    }
    lock_release(io, owner->lock);
}

static int64_t rank_of(io_scheduler *self, const io_request *request) {
    if (self->policy == SCHEDULING_FIFO)
        return 0;
    int64_t *finish_tag = &self->finish_tags[request->account ? request->account->client : 0];
    int64_t start_tag = MAX(*finish_tag, self->served_rank);
    *finish_tag = start_tag + request->size_bytes;
    return start_tag;
}

static uint32_t submit(storage *base, io_queue *queue, error_report *error) {
    io_scheduler *self = (io_scheduler *)base;
    uint32_t taken = 0;
    lock_acquire(&self->below, self->lock);
    for (; taken < queue->queued; taken++) {
        const io_request *request = &queue->requests[taken];
        held_request *held = slab_take(&self->records, error);
        if (!held || !event_queue_push(&self->waiting, rank_of(self, request), 0, held, error))
            break;
        *held = (held_request){.queue = (client_queue *)queue, .completion.request = *request};
        dispatcher *idle = fifo_pop(&self->idle);
        if (idle)
            ring(&self->below, &idle->bell);
    }
    lock_release(&self->below, self->lock);
    return taken;
}

static ptrdiff_t reap(storage *base, io_queue *reaped, uint32_t least, uint32_t most,
                      io_completion *completions, error_report *error) {
    io_scheduler *self = (io_scheduler *)base;
    client_queue *queue = (client_queue *)reaped;
    lock_acquire(&self->below, self->lock);
    bool alive = true;
    while (alive && queue->finished_count < least)
        alive = await(self, &queue->bell);
    uint32_t count = MIN(most, queue->finished_count);
    for (uint32_t index = 0; index < count; index++) {
        held_request *held = fifo_pop(&queue->finished);
        completions[index] = held->completion;
        slab_give(&self->records, held);
    }
    queue->finished_count -= count;
    /* The cause is given now, and the request's own failure then ends the query. */
    if (self->error.kind != ERROR_NONE)
        FAIL_FROM(error, &self->error);
    if (!alive) {
        /* Only a model fails like this, and it gives the cause when asked to finish. */
        self->closing = true;
        self->below.storage->ops->finish(self->below.storage, &(seam_facts){0}, error);
    }
    lock_release(&self->below, self->lock);
    return alive ? (ptrdiff_t)count : -1;
}

static io_queue *open_queue(storage *base, uint32_t depth, error_report *error) {
    (void)depth;
    client_queue *queue = allocate(1, sizeof *queue, error);
    if (queue && (queue->bell.lock = lock_create(&((io_scheduler *)base)->below, error)))
        return &queue->base;
    free(queue);
    return NULL;
}

static void stop_dispatchers(io_scheduler *self) {
    seam *io = &self->below;
    for (dispatcher *each = self->dispatchers; each && each < self->dispatchers + self->depth; each++) {
        seam_task *task = each->task;
        each->task = NULL;
        if (!task)
            continue;
        lock_acquire(io, self->lock);
        self->closing = true;
        ring(io, &each->bell);
        lock_release(io, self->lock);
        task_join(io, task);
    }
}

static void free_queue(io_scheduler *self, client_queue *queue) {
    lock_destroy(&self->below, queue->bell.lock);
    free(queue);
}

static void close_queue(storage *base, io_queue *queue) {
    io_scheduler *self = (io_scheduler *)base;
    /* After a failure, a dispatcher may still come back to the queue, so it is kept until the end. */
    lock_acquire(&self->below, self->lock);
    if (self->closing)
        fifo_push(&self->abandoned, &((client_queue *)queue)->abandoned);
    else
        free_queue(self, (client_queue *)queue);
    lock_release(&self->below, self->lock);
}

static void release_dispatchers(io_scheduler *self) {
    stop_dispatchers(self);
    for (dispatcher *each = self->dispatchers; each && each < self->dispatchers + self->depth; each++) {
        io_queue_close(&self->below, each->queue);
        lock_destroy(&self->below, each->bell.lock);
    }
    free(self->dispatchers);
    self->dispatchers = NULL;
}

static bool finish(storage *base, seam_facts *facts, error_report *error) {
    io_scheduler *self = (io_scheduler *)base;
    release_dispatchers(self);
    return self->below.storage->ops->finish(self->below.storage, facts, error);
}

static void close_scheduler(storage *base) {
    io_scheduler *self = (io_scheduler *)base;
    release_dispatchers(self);
    for (char *link; (link = fifo_pop(&self->abandoned));)
        free_queue(self, (client_queue *)(link - offsetof(client_queue, abandoned)));
    lock_destroy(&self->below, self->lock);
    event_queue_free(&self->waiting);
    slab_free(&self->records);
    self->below.storage->ops->close(self->below.storage);
    free(self);
}

bool seam_attach_scheduler(seam *io, scheduling_policy policy, uint32_t depth, error_report *error) {
    io_scheduler *self = allocate(1, sizeof *self, error);
    if (!self)
        return false;
    *self = (io_scheduler){
        .below = *io, .policy = policy, .depth = depth, .records.record_bytes = sizeof(held_request)};
    wrapper_attach(&self->wrapper, io);
    storage_ops *ops = &self->wrapper.ops;
    ops->open_queue = open_queue;
    ops->submit = submit;
    ops->reap = reap;
    ops->close_queue = close_queue;
    ops->finish = finish;
    ops->close = close_scheduler;
    self->lock = lock_create(io, error);
    self->dispatchers = allocate(depth, sizeof *self->dispatchers, error);
    bool ok = self->lock && self->dispatchers;
    for (dispatcher *each = self->dispatchers; ok && each < self->dispatchers + depth; each++) {
        *each = (dispatcher){.owner = self,
                             .queue = io_queue_open(&self->below, 1, error),
                             .bell.lock = lock_create(io, error)};
        ok = each->queue && each->bell.lock && (each->task = task_start(io, dispatch, each, error));
    }
    return ok;
}
