/*
 * The changes to a drive's map since it started: an entry for each unit, which reads as 0 until it is set.
 *
 * Scattered entries are in a hash table, so that they take little memory on a huge drive. A span of units
 * that gets many, as from writing in order, has an array of its own. When the hash table has grown too large,
 * one flat array takes the place of both.
 */
#pragma once

#include "common/csrc/error.h"
#include "device_models/csrc/flash/ftl/number_table.h"

enum { SPAN_BITS = 12, SPAN_UNITS = 1 << SPAN_BITS };
/* What is known of each span: that some entry is set, that the unset ones have been discarded, and that it
 * has its own array. Above these bits is the count of its cells in the hash table. */
enum { SPAN_TOUCHED = 1, SPAN_VOID = 2, SPAN_DENSE = 4, SPAN_ONE_CELL = 8 };

typedef struct {
    uint64_t unit, entry;
} map_cell;

typedef struct {
    uint64_t units;
    bool is_wide;
    uint16_t *spans;
    void *flat, **dense;
    void *cells; /* a unit and then its entry */
    size_t cell_count, cells_used, dense_count;
    size_t stale_cells; /* those of spans that have since become dense */
} unit_map;

bool unit_map_init(unit_map *map, uint64_t units, uint64_t most_entry, error_report *error);
void unit_map_free(unit_map *map);
bool unit_map_set_sparse(unit_map *map, uint64_t unit, uint64_t entry, error_report *error);
/* Its memory, with all of a flat array. */
uint64_t unit_map_bytes(const unit_map *map);

/* Eight neighbours lie together. */
static inline size_t unit_map_hash(uint64_t unit) {
    return (size_t)((unit >> 3) * UINT64_C(0x9e3779b97f4a7c15) >> 32) * 8 + (unit & 7);
}

/* Where the unit's cell begins, or the empty one that it would take. */
static inline size_t unit_map_find(const unit_map *map, uint64_t unit) {
    /* The search covers eight cells before it goes on to the next eight. */
    for (size_t home = unit_map_hash(unit), step = 0;; step++) {
        size_t at = 2 * (((home + (step & ~(size_t)7)) ^ (step & 7)) & (map->cell_count - 1));
        if (!number_at(map->cells, at + 1, map->is_wide) || number_at(map->cells, at, map->is_wide) == unit)
            return at;
    }
}

static inline uint64_t unit_map_get(const unit_map *map, uint64_t unit) {
    unsigned span = map->spans[unit >> SPAN_BITS];
    if (!(span & SPAN_TOUCHED))
        return 0;
    if (map->flat)
        return number_at(map->flat, unit, map->is_wide);
    return span & SPAN_DENSE ? number_at(map->dense[unit >> SPAN_BITS], unit % SPAN_UNITS, map->is_wide)
                             : number_at(map->cells, unit_map_find(map, unit) + 1, map->is_wide);
}

/* The entry must not be 0. */
static inline bool unit_map_set(unit_map *map, uint64_t unit, uint64_t entry, error_report *error) {
    map->spans[unit >> SPAN_BITS] |= SPAN_TOUCHED;
    if (!map->flat)
        return unit_map_set_sparse(map, unit, entry, error);
    set_number(map->flat, unit, entry, map->is_wide);
    return true;
}

/* Prefetches an entry into the CPU's cache. */
static inline void unit_map_prefetch(const unit_map *map, uint64_t unit) {
    if (!map->flat && !map->cells_used)
        return;
    size_t at = map->flat ? unit : 2 * (unit_map_hash(unit) & (map->cell_count - 1));
    prefetch((const char *)(map->flat ? map->flat : map->cells) + at * number_bytes(map->is_wide));
}

/* Visits the entries that are set: start `position` at 0, and stop when this returns an entry of 0. */
map_cell unit_map_next(const unit_map *map, size_t *position);
