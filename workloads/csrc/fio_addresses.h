/* Where the requests of a fio job go, and how large they are. */
#pragma once

#include "common/csrc/permutation.h"
#include "workloads/csrc/fio_job.h"

typedef struct {
    uint64_t next_bytes; /* where a sequential request goes */
    uint64_t slots;      /* the aligned offsets at which the smallest request fits */
    permutation order;   /* of the pieces */
    uint64_t visited, laid_pieces, laid_bytes;
    double exponent, eta, first_two_weights;
} fio_cursor;

typedef struct {
    const fio_job *job;
    random_stream random, first_random, skewed_random;
    uint64_t hottest_slot; /* modulo a direction's slots */
    fio_cursor cursors[FIO_DIRECTIONS];
} fio_addresses;

void fio_addresses_start(fio_addresses *self, const fio_job *job, random_stream random);
void fio_addresses_begin_pass(fio_addresses *self);
/* Fills in the offset and the size for the request's `op`. False if the pass has no room left. */
bool fio_addresses_next(fio_addresses *self, block_request *request);
