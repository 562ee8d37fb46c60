/*
 * Whether the program is computing. If it is, it is not held up by its write-back or by another thread's
 * sync, as when a database compacts. The process that made the last request stands for the program.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Start from zeroed memory. */
typedef struct {
    pid_t thread;           /* set this to that of the last request */
    pid_t sampled, process; /* the thread at the last sample, and its process */
    int64_t cpu_ns;
    bool is_computing; /* between the last two samples */
} cpu_watch;

/* Call it at steps of `span_ns`, which must be several of the kernel's ticks. */
void cpu_watch_sample(cpu_watch *self, int64_t span_ns);
/* Whether it is not computing, and one of its threads sleeps because too many pages are dirty. */
bool cpu_watch_is_throttled(const cpu_watch *self);
/* The core on which a thread last ran, or -1. */
int core_of_thread(pid_t thread);
