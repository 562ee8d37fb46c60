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

void event_queue_make_room(event_queue *queue, event item) {
    size_t in_heap = queue->count - 1 - queue->soon_count;
    while (queue->soon_count)
        event_sift_up(queue->heap, in_heap++, event_due_soon(queue, --queue->soon_count));
    event_sift_up(queue->heap, in_heap, item);
}

void event_queue_free(event_queue *queue) {
    free(queue->heap);
    *queue = (event_queue){0};
}
