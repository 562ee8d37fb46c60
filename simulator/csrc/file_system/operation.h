/* A piece of the file system's work, and the requests that it sends to the drive. */
#pragma once

#include "common/csrc/request.h"
#include "common/csrc/slab.h"

typedef struct modelled_file modelled_file;

/* Start from zeroed memory, and set `queue`. */
typedef struct {
    fifo_link link;
    uint16_t queue;
    uint16_t steps; /* that are still to be taken */
    bool is_background, syncs_only_data, awaits_commit;
    uint32_t outstanding;
    modelled_file *file;
    uint64_t offset_bytes, size_bytes;
    /* While it writes a file out: the indexes of the dirty clusters, in order. */
    uint64_t *clusters;
    size_t cluster_count, clusters_written;
} fs_operation;

typedef struct {
    fifo_link link;
    block_request request;
    fs_operation *operation;
} unsent_request;

typedef struct {
    int64_t now_ns;
    fifo unsent;
    slab records;
    fifo ready; /* operations whose wait for another is over */
    error_report *error;
} outbox;

/* Joins neighbouring ranges into requests. Start from the first three fields, and end with `run_end`. */
typedef struct {
    outbox *out;
    fs_operation *operation;
    request_op op;
    uint64_t offset_bytes, size_bytes;
} request_run;

static inline bool fs_operation_is_finished(const fs_operation *self) {
    return !self->steps && !self->outstanding && !self->awaits_commit;
}

void outbox_send(outbox *out, fs_operation *operation, request_op op, uint64_t offset_bytes,
                 uint64_t size_bytes);
/* Whether adding that range would send what the run has gathered. */
bool run_would_end(const request_run *run, uint64_t offset_bytes, uint64_t size_bytes);
void run_add(request_run *run, uint64_t offset_bytes, uint64_t size_bytes);
void run_end(request_run *run);
