#include "common/csrc/event_queue.h"

#include "common/csrc/fail.h"

#include <stdlib.h>

bool event_queue_grow(event_queue *queue, error_report *error) {
    event *heap = enlarge(queue->heap, &queue->capacity, sizeof *heap, error);
    if (!heap)
        return false;
    queue->heap = heap;
    return true;
}

__attribute__((noinline)) bool event_queue_push_numbered(event_queue *queue, int64_t time_ns, uint64_t number,
                                                         unsigned kind, void *subject, error_report *error) {
    if (UNLIKELY(queue->count == queue->capacity) && !event_queue_grow(queue, error))
        return false;
    event item = {time_ns, number << EVENT_KIND_BITS | kind, subject};
    size_t place = queue->soon_count, in_heap = queue->count++ - place;
    bool is_soon = !in_heap || !event_precedes(queue->heap, &item);
    while (is_soon && place == SOON_EVENTS && queue->soon_count)
        event_sift_up(queue->heap, in_heap++, event_due_soon(queue, --queue->soon_count));
    if (!is_soon || place == SOON_EVENTS) {
        event_sift_up(queue->heap, in_heap, item);
        return true;
    }
    for (queue->soon_count++; place; place--) {
        event other = event_due_soon(queue, place - 1);
        if (!event_precedes(&other, &item))
            break;
        event_put_soon(queue, place, other);
    }
    event_put_soon(queue, place, item);
    return true;
}

void event_queue_free(event_queue *queue) {
    free(queue->heap);
    *queue = (event_queue){0};
}
