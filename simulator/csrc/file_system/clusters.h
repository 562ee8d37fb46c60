/*
 * Where files lie on the drive. Space is given out in clusters, and moved in blocks.
 *
 *   a file       | span 0              | span 1 (none yet) | span 2 ...
 *   a span       | cluster | cluster | (hole) | ...        64 clusters, neighbours on the drive if they can
 * be a cluster    | block | block | ...                     16 blocks of 4 KiB
 */
#pragma once

#include "common/csrc/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BLOCK_BYTES = 4096, CLUSTER_BLOCKS = 16, CLUSTER_BYTES = 65536, SPAN_CLUSTERS = 64 };

/* A bit for each block: those that the drive holds, and those that wait to be written to it. */
typedef struct {
    uint32_t place; /* in clusters from the drive's start; 0 is none */
    uint16_t stored, dirty;
} cluster;

typedef struct cluster_span cluster_span;

typedef struct {
    cluster_span **spans;
    size_t span_count;
} cluster_map;

typedef struct {
    uint64_t *taken_bits;
    uint64_t first, end, free_count;
    uint64_t used_end; /* no place beyond it has been given out */
    uint64_t cursor;   /* new space is sought from here; it skips the room that growing files may want */
} free_space;

bool free_space_open(free_space *space, uint64_t first, uint64_t end, error_report *error);
void free_space_close(free_space *space);

/* The file's cluster of that index, or NULL if it has no place. */
cluster *cluster_find(const cluster_map *map, uint64_t index);
/* The first index from there that has a place, or UINT64_MAX. */
uint64_t cluster_next(const cluster_map *map, uint64_t index);
/* One must be free. Room is left behind it for the file's clusters below `expected_end`. */
cluster *cluster_place(cluster_map *map, free_space *space, uint64_t index, uint64_t expected_end,
                       error_report *error);
void cluster_release(cluster *self, free_space *space);
void cluster_map_free(cluster_map *map);
