/* What a trace reads before it writes or discards it was there when the trace began. */
#pragma once

#include "simulator/csrc/streams.h"

/* Reads the source to its end, and preloads that data in order of address. */
bool preload_first_reads(device *drive, paced_source *source, uint64_t page_bytes, job_control *job,
                         error_report *error);
