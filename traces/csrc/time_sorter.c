#include "traces/csrc/time_sorter.h"

#include "common/csrc/fail.h"

#include <stdlib.h>

bool sorter_init(time_sorter *sorter, error_report *error) {
    *sorter = (time_sorter){.straggler_records.record_bytes = sizeof(trace_event), .newest_ns = INT64_MIN};
    sorter->ring = allocate(SORT_WINDOW_EVENTS, sizeof *sorter->ring, error);
    return sorter->ring != NULL;
}

void sorter_free(time_sorter *sorter) {
    free(sorter->ring);
    event_queue_free(&sorter->stragglers);
    slab_free(&sorter->straggler_records);
}

static size_t place_after(size_t place) {
    return place + 1 < SORT_WINDOW_EVENTS ? place + 1 : 0;
}

bool sorter_push(time_sorter *sorter, error_report *error) {
    const trace_event *added = sorter_room(sorter);
    if (added->request.time_ns >= sorter->newest_ns) {
        sorter->newest_ns = added->request.time_ns;
        sorter->ring_end = place_after(sorter->ring_end);
        sorter->ring_count++;
        return true;
    }
    sorter->longest_step_back_ns =
        MAX(sorter->longest_step_back_ns, sorter->newest_ns - added->request.time_ns);
    trace_event *record = slab_take(&sorter->straggler_records, error);
    if (!record)
        return false;
    *record = *added;
    return event_queue_push(&sorter->stragglers, added->request.time_ns, 0, record, error);
}

const trace_event *sorter_pop(time_sorter *sorter) {
    /* On a tie the ring's event came first: once a time has been passed, the ring never takes it again. */
    const trace_event *oldest = &sorter->ring[sorter->ring_first];
    if (sorter->ring_count && oldest->request.time_ns <= event_queue_next_ns(&sorter->stragglers)) {
        sorter->ring_first = place_after(sorter->ring_first);
        sorter->ring_count--;
        return oldest;
    }
    trace_event *record = event_queue_pop(&sorter->stragglers).subject;
    sorter->popped_straggler = *record;
    slab_give(&sorter->straggler_records, record);
    return &sorter->popped_straggler;
}
