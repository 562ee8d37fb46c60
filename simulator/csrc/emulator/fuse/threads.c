#include "simulator/csrc/emulator/fuse/threads.h"

#include "common/csrc/numbers.h"

/* Otherwise a thread that lowered its depth would always have old replies to spare. */
enum { RECENT_NS = 1000000 };

uint16_t thread_queue(thread_table *table, pid_t id) {
    for (uint32_t queue = 0; queue < MIN(table->seen, (uint32_t)THREAD_QUEUES); queue++)
        if (table->threads[queue].id == id)
            return (uint16_t)queue;
    uint16_t queue = table->seen++ % THREAD_QUEUES;
    table->threads[queue].id = id;
    table->threads[queue].first = table->threads[queue].end;
    return queue;
}

void thread_note_reply(thread_table *table, uint16_t queue, sent_reply reply) {
    program_thread *thread = &table->threads[queue];
    thread->first += thread->end - thread->first == REMEMBERED_REPLIES;
    thread->replies[thread->end++ % REMEMBERED_REPLIES] = reply;
}

bool thread_take_reply(thread_table *table, uint16_t queue, int64_t arrival_ns, sent_reply *reply) {
    for (program_thread *thread = &table->threads[queue]; thread->first != thread->end;) {
        *reply = thread->replies[thread->first++ % REMEMBERED_REPLIES];
        if (arrival_ns - reply->due_ns - reply->late_ns < RECENT_NS)
            return true;
    }
    return false;
}
