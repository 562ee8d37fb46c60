/* The program's threads that have had timed requests, and the replies that each has not yet followed up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { THREAD_QUEUES = 64, REMEMBERED_REPLIES = 64 };

typedef struct {
    int64_t due_ns, late_ns;
} sent_reply;

typedef struct {
    pid_t id;
    uint32_t first, end;
    sent_reply replies[REMEMBERED_REPLIES];
} program_thread;

/* Start from zeroed memory. */
typedef struct {
    program_thread threads[THREAD_QUEUES];
    uint32_t seen;
} thread_table;

/* Each thread has a queue of its own, as a job has in `run`. Beyond the limit, it takes the oldest one's. */
uint16_t thread_queue(thread_table *table, pid_t id);
void thread_note_reply(thread_table *table, uint16_t queue, sent_reply reply);
/* Takes the reply that a request at this time answers: the oldest recent one. False if there is none. */
bool thread_take_reply(thread_table *table, uint16_t queue, int64_t arrival_ns, sent_reply *reply);
