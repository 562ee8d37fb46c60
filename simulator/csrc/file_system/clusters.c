#include "simulator/csrc/file_system/clusters.h"

#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"

#include <stdlib.h>
#include <string.h>

struct cluster_span {
    uint64_t start; /* the place that its first cluster has, or should get */
    cluster clusters[SPAN_CLUSTERS];
};

bool free_space_open(free_space *space, uint64_t first, uint64_t end, error_report *error) {
    *space =
        (free_space){allocate(end / 64 + 1, sizeof(uint64_t), error), first, end, end - first, first, first};
    return space->taken_bits;
}

void free_space_close(free_space *space) {
    free(space->taken_bits);
}

static bool is_free(const free_space *space, uint64_t place) {
    return place >= space->first && place < space->end && !(space->taken_bits[place / 64] >> place % 64 & 1);
}

static uint64_t next_free(const free_space *space, uint64_t place) {
    while (!is_free(space, place)) {
        if (place >= space->end)
            place = space->first;
        else
            place += ~space->taken_bits[place / 64] ? 1 : 64 - place % 64;
    }
    return place;
}

cluster *cluster_find(const cluster_map *map, uint64_t index) {
    cluster_span *span = index / SPAN_CLUSTERS < map->span_count ? map->spans[index / SPAN_CLUSTERS] : NULL;
    cluster *found = span ? &span->clusters[index % SPAN_CLUSTERS] : NULL;
    return found && found->place ? found : NULL;
}

uint64_t cluster_next(const cluster_map *map, uint64_t index) {
    while (index / SPAN_CLUSTERS < map->span_count) {
        if (cluster_find(map, index))
            return index;
        index += map->spans[index / SPAN_CLUSTERS] ? 1 : SPAN_CLUSTERS - index % SPAN_CLUSTERS;
    }
    return UINT64_MAX;
}

static bool reach_span(cluster_map *map, size_t number, error_report *error) {
    if (number < map->span_count)
        return true;
    size_t count = MAX(number + 1, 2 * map->span_count);
    cluster_span **spans = allocate(count, sizeof(cluster_span *), error);
    if (!spans)
        return false;
    if (map->span_count)
        memcpy(spans, map->spans, map->span_count * sizeof(cluster_span *));
    free(map->spans);
    *map = (cluster_map){spans, count};
    return true;
}

cluster *cluster_place(cluster_map *map, free_space *space, uint64_t index, uint64_t expected_end,
                       error_report *error) {
    if (!reach_span(map, index / SPAN_CLUSTERS, error))
        return NULL;
    cluster_span **span = &map->spans[index / SPAN_CLUSTERS];
    bool is_new = !*span;
    if (is_new && !(*span = allocate(1, sizeof **span, error)))
        return NULL;
    uint64_t slot = index % SPAN_CLUSTERS, place = (*span)->start + slot;
    if (is_new || !is_free(space, place)) {
        space->cursor = place = next_free(space, space->cursor + (is_new ? slot : 0));
        (*span)->start = place - slot;
    }
    if (place <= space->cursor)
        space->cursor = MAX(space->cursor, place + MIN(SPAN_CLUSTERS - slot, expected_end - index));
    space->taken_bits[place / 64] |= UINT64_C(1) << place % 64;
    space->free_count--;
    space->used_end = MAX(space->used_end, place + 1);
    (*span)->clusters[slot] = (cluster){.place = (uint32_t)place};
    return &(*span)->clusters[slot];
}

void cluster_release(cluster *self, free_space *space) {
    space->taken_bits[self->place / 64] &= ~(UINT64_C(1) << self->place % 64);
    space->free_count++;
    *self = (cluster){0};
}

void cluster_map_free(cluster_map *map) {
    for (size_t number = 0; number < map->span_count; number++)
        free(map->spans[number]);
    free(map->spans);
    *map = (cluster_map){0};
}
