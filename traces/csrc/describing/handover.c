#include "traces/csrc/describing/handover.h"

#include "common/csrc/fail.h"

#include <pthread.h>
#include <stdlib.h>

enum { HANDED_REQUESTS = 1 << 15 };

typedef struct {
    block_request requests[HANDED_REQUESTS];
    request_detail details[HANDED_REQUESTS];
    ptrdiff_t count; /* 0 or less ends the consumer */
    bool was_refused;
} handed_batch;

/* The threads swap batches each time that they meet, so neither touches the other's between meetings. */
typedef struct {
    handed_batch batches[2];
    pthread_barrier_t meeting;
    batch_consumer *consume;
    void *context;
    error_report consumer_error;
} handover;

static void *consume_batches(void *argument) {
    handover *self = argument;
    bool has_failed = false;
    for (int turn = 0;; turn ^= 1) {
        pthread_barrier_wait(&self->meeting);
        handed_batch *batch = &self->batches[turn];
        if (batch->count <= 0)
            return NULL;
        has_failed = has_failed || !self->consume(self->context, batch->requests, batch->details,
                                                  (size_t)batch->count, &self->consumer_error);
        batch->was_refused = has_failed;
    }
}

static bool read_batches(handover *self, trace_reader *reader, error_report *error) {
    pthread_t consumer;
    int cause = pthread_create(&consumer, NULL, consume_batches, self);
    if (cause)
        return FAIL_ERRNO(error, cause, "start a thread", "the trace's survey");
    ptrdiff_t count = 1;
    for (int turn = 0; count > 0; turn ^= 1) {
        handed_batch *batch = &self->batches[turn];
        count = batch->was_refused
                    ? 0
                    : trace_read(reader, batch->requests, batch->details, HANDED_REQUESTS, error);
        batch->count = count;
        pthread_barrier_wait(&self->meeting);
    }
    pthread_join(consumer, NULL);
    return self->consumer_error.kind == ERROR_NONE ? count == 0 : FAIL_FROM(error, &self->consumer_error);
}

bool trace_hand_over(trace_reader *reader, batch_consumer *consume, void *context, error_report *error) {
    handover *self = allocate(1, sizeof *self, error);
    if (!self)
        return false;
    self->consume = consume;
    self->context = context;
    pthread_barrier_init(&self->meeting, NULL, 2);
    bool finished = read_batches(self, reader, error);
    pthread_barrier_destroy(&self->meeting);
    free(self);
    return finished;
}
