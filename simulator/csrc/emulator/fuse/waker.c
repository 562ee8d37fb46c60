#include "simulator/csrc/emulator/fuse/waker.h"

#include "common/csrc/clock.h"
#include "common/csrc/fail.h"
#include "simulator/csrc/emulator/fuse/cpu_watch.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

enum { LOOK_AGAIN_NS = 10000000, ENDED = -1 };

struct waker {
    pid_t followed;
    uint32_t owners;
    sem_t wanted;
};

static void join_core_of(pid_t thread) {
    int core = core_of_thread(thread);
    if (core < 0 || core >= CPU_SETSIZE)
        return;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

static void let_go(waker *self) {
    if (!__atomic_sub_fetch(&self->owners, 1, __ATOMIC_ACQ_REL))
        free(self);
}

static pid_t followed(const waker *self) {
    return __atomic_load_n(&self->followed, __ATOMIC_RELAXED);
}

static void *run(void *argument) {
    waker *self = argument;
    bool is_lowest = !sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    for (pid_t thread; is_lowest && (thread = followed(self)) != ENDED;) {
        if (!thread) {
            sem_wait(&self->wanted);
            continue;
        }
        join_core_of(thread);
        for (int64_t until_ns = monotonic_ns() + LOOK_AGAIN_NS;
             followed(self) > 0 && monotonic_ns() < until_ns;)
            sched_yield();
    }
    let_go(self);
    return NULL;
}

waker *waker_open(error_report *error) {
    waker *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->owners = 2;
    sem_init(&self->wanted, 0, 0);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, self);
    if (failure) {
        report_errno(error, failure, "start", "a thread of the server");
        free(self);
        return NULL;
    }
    pthread_detach(thread);
    return self;
}

void waker_follow(waker *self, pid_t thread) {
    if (followed(self) != thread && !__atomic_exchange_n(&self->followed, thread, __ATOMIC_RELAXED))
        sem_post(&self->wanted);
}

void waker_close(waker *self) {
    if (!self)
        return;
    __atomic_store_n(&self->followed, ENDED, __ATOMIC_RELAXED);
    sem_post(&self->wanted);
    let_go(self);
}
