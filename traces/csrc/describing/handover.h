/* Reads a trace on the calling thread while another thread consumes the batch before, so that both overlap.
 */
#pragma once

#include "traces/csrc/reader.h"

typedef bool batch_consumer(void *context, const block_request *requests, const request_detail *details,
                            size_t count, error_report *error);

/* Batches come in order, one at a time. The consumer must not touch the reader. */
bool trace_hand_over(trace_reader *reader, batch_consumer *consume, void *context, error_report *error);
