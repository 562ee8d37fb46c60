/* Timing pairs of reads that are outstanding together, on the seam. It never writes. */
#pragma once

#include "common/csrc/job.h"

#include <stddef.h>

typedef struct seam seam;
typedef struct pair_timer pair_timer;

/* A part of a file whose bytes lie next to each other on the drive. */
typedef struct {
    uint64_t file_offset_bytes, drive_offset_bytes, size_bytes;
} contiguous_run;

typedef struct {
    const uint64_t *first_bytes, *second_bytes; /* offsets in the file */
    size_t count;
    uint32_t read_bytes; /* at most 4 KiB */
    int64_t *elapsed_ns; /* receives the time until both reads of each pair have ended */
} pair_batch;

/* `limit_ns` is on the seam's clock, from now. */
pair_timer *pair_timer_open(seam *io, const char *path, int64_t limit_ns, error_report *error);
void pair_timer_close(pair_timer *timer);
contiguous_run pair_timer_longest_run(pair_timer *timer);
/* Times one pair after another. Returns how many: fewer than all on failure, or if the limit has passed. */
size_t pair_timer_run(pair_timer *timer, const pair_batch *batch, job_control *job, error_report *error);
