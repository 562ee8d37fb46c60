/*
 * Events, ordered by time and then by the order in which they were scheduled. Most fall due soon after they
 * are scheduled, so the earliest wait in a short sorted list, and only the rest in a binary heap.
 */
#pragma once

#include "common/csrc/error.h"
#include "common/csrc/numbers.h"

#include <stddef.h>

enum { EVENT_KIND_BITS = 4, SOON_EVENTS = 32 };

typedef struct {
    int64_t time_ns;
    uint64_t sequence_and_kind;
    void *subject;
} event;

typedef struct {
    event *heap;
    size_t count, soon_count, capacity; /* `count` includes those due soon */
    uint64_t scheduled;
    /* Latest first, and all before any in the heap. An event is often taken just after it is added, and a
     * processor stalls on reading as one wide word what it has just written as two. So the fields lie apart.
     */
    struct {
        int64_t time_ns[SOON_EVENTS];
        uint64_t sequence_and_kind[SOON_EVENTS];
        void *subject[SOON_EVENTS];
    } soon;
} event_queue;

bool event_queue_grow(event_queue *queue, error_report *error);
/* For a caller that decides the order of simultaneous events itself. Any later `event_queue_push` must still
 * come last among them. */
bool event_queue_push_numbered(event_queue *queue, int64_t time_ns, uint64_t number, unsigned kind,
                               void *subject, error_report *error);
void event_queue_free(event_queue *queue);

static inline unsigned event_kind(const event *item) {
    return item->sequence_and_kind & ((1U << EVENT_KIND_BITS) - 1);
}

/* Tells an event from any other: its holder can ignore one that has been superseded. */
static inline uint64_t event_number(const event *item) {
    return item->sequence_and_kind >> EVENT_KIND_BITS;
}

/* One wide comparison, because a branch on equal times is mispredicted often. */
static inline bool event_precedes(const event *a, const event *b) {
    return (int128)((uint128)a->time_ns << 64 | a->sequence_and_kind) <
           (int128)((uint128)b->time_ns << 64 | b->sequence_and_kind);
}

static inline event event_due_soon(const event_queue *queue, size_t place) {
    return (event){queue->soon.time_ns[place], queue->soon.sequence_and_kind[place],
                   queue->soon.subject[place]};
}

static inline void event_put_soon(event_queue *queue, size_t place, event item) {
    queue->soon.time_ns[place] = item.time_ns;
    queue->soon.sequence_and_kind[place] = item.sequence_and_kind;
    queue->soon.subject[place] = item.subject;
}

static inline int64_t event_queue_next_ns(const event_queue *queue) {
    return queue->soon_count ? queue->soon.time_ns[queue->soon_count - 1]
           : queue->count    ? queue->heap[0].time_ns
                             : NEVER_NS;
}

static inline void event_sift_up(event *heap, size_t hole, event item) {
    while (hole && event_precedes(&item, &heap[(hole - 1) / 2])) {
        heap[hole] = heap[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap[hole] = item;
}

static inline bool event_queue_push(event_queue *queue, int64_t time_ns, unsigned kind, void *subject,
                                    error_report *error) {
    uint64_t number = queue->scheduled++;
    size_t place = queue->soon_count, count = queue->count;
    /* It follows every event of the same time, so times alone find its place. */
    if (UNLIKELY(place == SOON_EVENTS || count == queue->capacity) ||
        (count > place && queue->heap->time_ns <= time_ns))
        return event_queue_push_numbered(queue, time_ns, number, kind, subject, error);
    queue->count = count + 1;
    for (queue->soon_count = place + 1; place && queue->soon.time_ns[place - 1] <= time_ns; place--)
        event_put_soon(queue, place, event_due_soon(queue, place - 1));
    event_put_soon(queue, place, (event){time_ns, number << EVENT_KIND_BITS | kind, subject});
    return true;
}

static inline event event_queue_pop(event_queue *queue) {
    size_t count = --queue->count, hole = 0;
    if (queue->soon_count)
        return event_due_soon(queue, --queue->soon_count);
    event *heap = queue->heap;
    event first = heap[0];
    /* The last event nearly always belongs near the bottom, so sink the hole all the way and climb back. */
    for (size_t child = 1; child < count; child = 2 * hole + 1) {
        child += event_precedes(&heap[child + 1], &heap[child]) & (child + 1 < count);
        heap[hole] = heap[child];
        hole = child;
    }
    event_sift_up(heap, hole, heap[count]);
    return first;
}
