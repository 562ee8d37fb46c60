/*
 * Where a zone's data lies. It follows from the address, so there is no table and nothing to collect.
 *
 * The dies are divided into groups, and the zones take the groups in turn. A zone has whole blocks on each
 * die of its group, and deals its batches (layout.h) to those dies. With 4 dies in groups of 2:
 *
 *               die 0     die 1     die 2     die 3
 *     block 0   0 2 4     1 3 5     0 2 4     1 3 5      batches of zone 0, and of zone 1
 *     block 1   1 3 5     0 2 4     1 3 5     0 2 4      batches of zone 2, and of zone 3
 *
 * The first die differs from zone to zone, or zones that are written in step would all wait for the same
 * dies. A block is erased just before its first program.
 */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"

struct zone_map {
    divisor units_per_zone, dies_per_zone, groups;
    uint32_t slots_per_share; /* a zone's slots on one of its dies */
    uint32_t *stored_units;   /* for each zone, the host's units that have been handed to the write buffer */
};

/* Its batches must be whole and in order. */
extern const mapping_ops ZONE_MAPPING;

/* The slot that a unit within a zone's capacity has, or will have. */
static inline uint64_t zone_map_place_of(const ftl *tables, uint64_t unit) {
    const zone_map *map = tables->zones;
    const flash_layout *layout = &tables->layout;
    long_division zone = divide_long(unit, map->units_per_zone);
    division row = divide((uint32_t)zone.quotient, map->groups);
    division batch = divide(zone.remainder, layout->units_per_batch);
    division turn = divide(batch.quotient, map->dies_per_zone);
    uint32_t first_die = (uint32_t)((mix_bits(row.quotient) >> 32) * map->dies_per_zone.value >> 32);
    uint32_t die = row.remainder * map->dies_per_zone.value +
                   divide(first_die + turn.remainder, map->dies_per_zone).remainder;
    return layout_first_slot(layout, die, 0) + (uint64_t)row.quotient * map->slots_per_share +
           (uint64_t)turn.quotient * layout->units_per_batch.value + batch.remainder;
}

uint32_t zone_map_die_of(const ftl *tables, uint64_t unit);
/* NO_SLOT if the unit holds no data. */
uint64_t zone_map_slot_of(const ftl *tables, uint64_t unit);
