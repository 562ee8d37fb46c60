/* A client that only times reads, to measure what a socket and the server add. It sleeps for replies, as
 * others do. */
#pragma once

#include "common/csrc/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Keeps `depth` reads of the export's start outstanding, and notes when each of `count` replies had arrived.
 */
bool time_nbd_reads(int descriptor, uint32_t size_bytes, uint32_t depth, uint32_t count, int64_t *arrived_ns,
                    error_report *error);
