#include "simulator/csrc/seam/physical/threads.h"

#include "common/csrc/clock.h"
#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    runtime base;
    int64_t origin_ns, cpu_origin_ns;
    atomic_int_least64_t tasks_cpu_ns;
} thread_runtime;

typedef struct {
    pthread_t thread;
    thread_runtime *owner;
    void (*body)(void *argument);
    void *argument;
} thread_task;

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
} thread_lock;

int64_t thread_cpu_ns(void) {
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int64_t now_ns(runtime *base) {
    return monotonic_ns() - ((thread_runtime *)base)->origin_ns;
}

/* Real work has already taken its time. */
static void charge(runtime *self, work_kind kind, uint64_t count) {
    (void)self;
    (void)kind;
    (void)count;
}

static int64_t task_cpu_ns(runtime *base) {
    (void)base;
    return thread_cpu_ns();
}

static int64_t cpu_ns(runtime *base) {
    thread_runtime *self = (thread_runtime *)base;
    return thread_cpu_ns() - self->cpu_origin_ns + self->tasks_cpu_ns;
}

static void *run_task(void *argument) {
    thread_task *task = argument;
    task->body(task->argument);
    task->owner->tasks_cpu_ns += thread_cpu_ns();
    return NULL;
}

static seam_task *start(runtime *self, void (*body)(void *), void *argument, error_report *error) {
    thread_task *task = allocate(1, sizeof *task, error);
    if (!task)
        return NULL;
    *task = (thread_task){.owner = (thread_runtime *)self, .body = body, .argument = argument};
    int cause = pthread_create(&task->thread, NULL, run_task, task);
    if (!cause)
        return (seam_task *)task;
    FAIL(error, ERROR_SYSTEM, "cannot start a thread: %s; ask for fewer", strerror(cause));
    free(task);
    return NULL;
}

static void join(runtime *self, seam_task *task) {
    (void)self;
    pthread_join(((thread_task *)task)->thread, NULL);
    free(task);
}

static seam_lock *create_lock(error_report *error) {
    thread_lock *lock = allocate(1, sizeof *lock, error);
    if (lock) {
        pthread_mutex_init(&lock->mutex, NULL);
        pthread_cond_init(&lock->condition, NULL);
    }
    return (seam_lock *)lock;
}

static void destroy_lock(seam_lock *lock) {
    pthread_mutex_destroy(&((thread_lock *)lock)->mutex);
    pthread_cond_destroy(&((thread_lock *)lock)->condition);
    free(lock);
}

static void acquire(runtime *self, seam_lock *lock) {
    (void)self;
    pthread_mutex_lock(&((thread_lock *)lock)->mutex);
}

static void release(runtime *self, seam_lock *lock) {
    (void)self;
    pthread_mutex_unlock(&((thread_lock *)lock)->mutex);
}

static bool wait_for_signal(runtime *self, seam_lock *lock) {
    (void)self;
    return !pthread_cond_wait(&((thread_lock *)lock)->condition, &((thread_lock *)lock)->mutex);
}

static void signal_waiters(runtime *self, seam_lock *lock) {
    (void)self;
    pthread_cond_broadcast(&((thread_lock *)lock)->condition);
}

static void close_runtime(runtime *self) {
    free(self);
}

runtime *threads_open(error_report *error) {
    static const runtime_ops ops = {
        now_ns,      now_ns,       charge,  task_cpu_ns, cpu_ns,          start,          join,
        create_lock, destroy_lock, acquire, release,     wait_for_signal, signal_waiters, close_runtime};
    thread_runtime *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->base.ops = &ops;
    self->origin_ns = monotonic_ns();
    self->cpu_origin_ns = thread_cpu_ns();
    return &self->base;
}
