/* A file or a block device behind the interface of a model, so that the same drivers feed it. Its clock is
 * real. */
#pragma once

#include "common/csrc/job.h"
#include "simulator/csrc/seam/backends.h"

typedef struct {
    int descriptor; /* the caller's, opened for direct I/O */
    const char *path;
    bool is_block_device;
    uint64_t capacity_bytes;
    uint32_t block_bytes;
    io_engine_kind io_engine;
    uint64_t seed; /* of the data that it writes */
} real_target;

typedef struct {
    io_engine_kind io_engine;
    uint32_t depth;
    uint64_t widened;          /* requests that were not whole blocks */
    uint64_t discards_refused; /* by the drive or its file system */
    uint64_t requests, discards;
    uint64_t moved_bytes[2]; /* read and written */
    double late_sum_ns;      /* from when each was due until it was submitted */
} real_facts;

/* Its clock starts with its first use. It keeps `target` and its path, which must outlive it. */
device *real_device_open(const real_target *target, job_control *job, error_report *error);
const real_facts *real_device_facts(const device *drive);
