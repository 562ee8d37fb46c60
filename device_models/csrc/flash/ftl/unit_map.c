#include "device_models/csrc/flash/ftl/unit_map.h"

#include "common/csrc/fail.h"

#include <stdlib.h>
#include <sys/mman.h>

/* With so many cells, a span takes as much of the hash table as its own array would. */
enum { FIRST_CELL_COUNT = 1 << 12, DENSE_CELLS = SPAN_UNITS / 8 };

static size_t flat_bytes(const unit_map *map) {
    return map->units * number_bytes(map->is_wide);
}

static size_t cells_bytes(const unit_map *map) {
    return 2 * map->cell_count * number_bytes(map->is_wide);
}

uint64_t unit_map_bytes(const unit_map *map) {
    return map->flat ? flat_bytes(map)
                     : cells_bytes(map) + map->dense_count * SPAN_UNITS * number_bytes(map->is_wide);
}

static void free_dense(unit_map *map) {
    for (uint64_t span = 0; map->dense_count; span++) {
        if (map->spans[span] & SPAN_DENSE) {
            free(map->dense[span]);
            map->spans[span] ^= SPAN_DENSE;
            map->dense_count--;
        }
    }
    free(map->dense);
    map->dense = NULL;
}

/* With an entry of 0 if it is empty or stale. */
static map_cell cell_at(const unit_map *map, size_t index) {
    map_cell cell = {number_at(map->cells, 2 * index, map->is_wide),
                     number_at(map->cells, 2 * index + 1, map->is_wide)};
    return map->stale_cells && map->spans[cell.unit >> SPAN_BITS] & SPAN_DENSE ? (map_cell){0} : cell;
}

static void set_cell(unit_map *map, size_t at, map_cell cell) {
    set_number(map->cells, at, cell.unit, map->is_wide);
    set_number(map->cells, at + 1, cell.entry, map->is_wide);
}

static bool flatten(unit_map *map, error_report *error) {
    void *flat = allocate_scattered(flat_bytes(map), error);
    if (!flat)
        return false;
    size_t position = 0;
    for (map_cell cell; map->cells && (cell = unit_map_next(map, &position)).entry;)
        set_number(flat, cell.unit, cell.entry, map->is_wide);
    if (map->cells)
        munmap(map->cells, cells_bytes(map));
    free_dense(map);
    *map = (unit_map){.units = map->units, .is_wide = map->is_wide, .spans = map->spans, .flat = flat};
    return true;
}

static bool rehash(unit_map *map, size_t cell_count, error_report *error) {
    unit_map next = *map;
    next.cell_count = cell_count;
    next.cells_used -= next.stale_cells;
    next.stale_cells = 0;
    if (4 * cells_bytes(&next) > flat_bytes(map))
        return flatten(map, error);
    next.cells = allocate_scattered(cells_bytes(&next), error);
    if (!next.cells)
        return false;
    for (size_t index = 0; index < map->cell_count; index++) {
        map_cell cell = cell_at(map, index);
        if (cell.entry)
            set_cell(&next, unit_map_find(&next, cell.unit), cell);
    }
    if (map->cells)
        munmap(map->cells, cells_bytes(map));
    *map = next;
    return true;
}

bool unit_map_init(unit_map *map, uint64_t units, uint64_t most_entry, error_report *error) {
    *map = (unit_map){.units = units,
                      .is_wide = MAX(units, most_entry) > UINT32_MAX,
                      .spans = allocate(divide_up(units, SPAN_UNITS), sizeof *map->spans, error)};
    return map->spans && rehash(map, FIRST_CELL_COUNT, error);
}

void unit_map_free(unit_map *map) {
    if (map->flat)
        munmap(map->flat, flat_bytes(map));
    if (map->cells)
        munmap(map->cells, cells_bytes(map));
    free_dense(map);
    free(map->spans);
    *map = (unit_map){0};
}

static bool make_dense(unit_map *map, uint64_t span, error_report *error) {
    if (!map->dense)
        map->dense = allocate(divide_up(map->units, SPAN_UNITS), sizeof *map->dense, error);
    void *entries = map->dense ? allocate(SPAN_UNITS, number_bytes(map->is_wide), error) : NULL;
    if (!entries)
        return false;
    for (size_t index = 0, found = 0; found < DENSE_CELLS; index++) {
        uint64_t entry = unit_map_get(map, span * SPAN_UNITS + index);
        set_number(entries, index, entry, map->is_wide);
        found += entry != 0;
    }
    map->dense[span] = entries;
    map->spans[span] |= SPAN_DENSE;
    map->dense_count++;
    map->stale_cells += DENSE_CELLS;
    return true;
}

bool unit_map_set_sparse(unit_map *map, uint64_t unit, uint64_t entry, error_report *error) {
    uint16_t *span = &map->spans[unit >> SPAN_BITS];
    if (*span & SPAN_DENSE) {
        set_number(map->dense[unit >> SPAN_BITS], unit % SPAN_UNITS, entry, map->is_wide);
        return true;
    }
    size_t at = unit_map_find(map, unit);
    bool is_new = !number_at(map->cells, at + 1, map->is_wide);
    set_cell(map, at, (map_cell){unit, entry});
    if (!is_new)
        return true;
    map->cells_used++;
    *span += SPAN_ONE_CELL;
    if (*span / SPAN_ONE_CELL == DENSE_CELLS && !make_dense(map, unit >> SPAN_BITS, error))
        return false;
    bool must_grow = 4 * (map->cells_used - map->stale_cells) > map->cell_count;
    return 2 * map->cells_used <= map->cell_count || rehash(map, map->cell_count << must_grow, error);
}

map_cell unit_map_next(const unit_map *map, size_t *position) {
    while (*position < map->cell_count) {
        map_cell cell = cell_at(map, (*position)++);
        if (cell.entry)
            return cell;
    }
    while ((map->flat || map->dense_count) && *position - map->cell_count < map->units) {
        uint64_t unit = (*position)++ - map->cell_count;
        if (!(map->spans[unit >> SPAN_BITS] & (map->flat ? SPAN_TOUCHED : SPAN_DENSE)))
            *position += SPAN_UNITS - 1;
        else if (unit_map_get(map, unit))
            return (map_cell){unit, unit_map_get(map, unit)};
    }
    return (map_cell){0};
}
