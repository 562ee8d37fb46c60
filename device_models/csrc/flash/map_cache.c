/*
 * A bounded cache of the map, whose table lies in flash, after Gupta, Kim and Urgaonkar, "DFTL: A Flash
 * Translation Layer Employing Demand-based Selective Caching of Page-level Address Mappings". A miss reads a
 * line of the table. Evicting a changed line rewrites its unit of the table, which saves the changes to all
 * that unit's lines.
 *
 * The cache starts full of unchanged lines, evenly spaced so that no address is favoured. Those are not
 * listed until they are used.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/drive.h"

#include <stdlib.h>

typedef struct map_line {
    keyed_link number;
    TAILQ_ENTRY(map_line) by_use; /* once it is loaded */
    fifo tickets;
    uint32_t parts_pending;
    uint64_t changed_at;
} map_line;

struct map_cache {
    keyed_set lines;
    slab records;
    TAILQ_HEAD(, map_line) by_use;
    uint32_t unit_shift, line_bytes, reach_shift; /* a line maps 2^reach_shift of the host's bytes */
    uint64_t first_unlisted, capacity_lines, table_lines, changes;
    bool has_overflowed;  /* a line that the load used has been evicted */
    uint64_t *written_at; /* for each unit of the table */
};

map_cache *map_cache_open(const ftl *tables, error_report *error) {
    map_cache *cache = allocate(1, sizeof *cache, error);
    if (!cache)
        return NULL;
    cache->records.record_bytes = sizeof(map_line);
    TAILQ_INIT(&cache->by_use);
    cache->unit_shift = tables->layout.unit_shift;
    cache->line_bytes =
        tables->config.map_line_bytes ? tables->config.map_line_bytes : tables->layout.unit_bytes;
    cache->reach_shift =
        (uint32_t)__builtin_ctz(cache->line_bytes / MAP_ENTRY_BYTES) + tables->layout.unit_shift;
    cache->table_lines =
        divide_up((uint64_t)(layout_units(&tables->layout) - tables->layout.table_units) * MAP_ENTRY_BYTES,
                  cache->line_bytes);
    cache->capacity_lines = MIN(tables->config.map_cache_bytes / cache->line_bytes, cache->table_lines);
    cache->written_at = allocate(tables->layout.table_units, sizeof *cache->written_at, error);
    if (cache->written_at)
        return cache;
    map_cache_close(cache);
    return NULL;
}

void map_cache_close(map_cache *cache) {
    if (!cache)
        return;
    keyed_set_free(&cache->lines);
    slab_free(&cache->records);
    free(cache->written_at);
    free(cache);
}

static uint64_t line_number_of(const flash_drive *self, uint64_t offset_bytes) {
    return (offset_bytes - self->table_bytes) >> self->map_cache->reach_shift;
}

uint64_t map_cache_line_end(const flash_drive *self, uint64_t offset_bytes) {
    return self->table_bytes + ((line_number_of(self, offset_bytes) + 1) << self->map_cache->reach_shift);
}

/* The line that a place in the cache held at the start. */
static uint64_t starting_line(const map_cache *cache, uint64_t place) {
    return place * cache->table_lines / cache->capacity_lines;
}

static void evict_a_line(flash_drive *self) {
    map_cache *cache = self->map_cache;
    while (cache->first_unlisted < cache->capacity_lines)
        if (!keyed_set_find(&cache->lines, starting_line(cache, cache->first_unlisted++)))
            return;
    cache->has_overflowed = true;
    map_line *oldest = TAILQ_FIRST(&cache->by_use);
    uint64_t offset_bytes = oldest->number.key * cache->line_bytes;
    uint64_t *written_at = &cache->written_at[offset_bytes >> cache->unit_shift];
    if (oldest->changed_at > *written_at) {
        *written_at = cache->changes;
        counters_of(self)->map_write_backs++;
        buffer_store(self, NULL, offset_bytes, cache->line_bytes);
    }
    TAILQ_REMOVE(&cache->by_use, oldest, by_use);
    keyed_set_remove(&cache->lines, &oldest->number);
    slab_give(&cache->records, oldest);
}

static map_line *add_line(flash_drive *self, uint64_t number) {
    map_cache *cache = self->map_cache;
    map_line *line = slab_take(&cache->records, &self->front.base.error);
    if (!line)
        return NULL;
    *line = (map_line){.number.key = number};
    uint64_t place = divide_up(number * cache->capacity_lines, cache->table_lines);
    bool unlisted = cache->first_unlisted <= place && starting_line(cache, place) == number;
    if (!keyed_set_add(&cache->lines, &line->number, &self->front.base.error))
        return NULL;
    if (unlisted) {
        counters_of(self)->map_hits++;
    } else {
        counters_of(self)->map_misses++;
        read_mapped(self, (reader){READER_MAP_LINE, line}, number * cache->line_bytes,
                    (number + 1) * cache->line_bytes);
        if (line->parts_pending)
            return line;
        evict_a_line(self);
    }
    TAILQ_INSERT_TAIL(&cache->by_use, line, by_use);
    return line;
}

bool map_cache_look_up(flash_drive *self, reader wants, uint64_t offset_bytes, uint64_t end_bytes) {
    map_cache *cache = self->map_cache;
    uint64_t number = line_number_of(self, offset_bytes);
    map_line *line = KEYED_RECORD(keyed_set_find(&cache->lines, number), map_line, number);
    counters_of(self)->map_hits += line != NULL;
    line = line ? line : add_line(self, number);
    if (!line)
        return true;
    if (wants.kind == READER_BUFFER)
        line->changed_at = ++cache->changes;
    if (line->parts_pending) {
        add_ticket(self, &line->tickets, wants, offset_bytes, end_bytes);
        return false;
    }
    TAILQ_REMOVE(&cache->by_use, line, by_use);
    TAILQ_INSERT_TAIL(&cache->by_use, line, by_use);
    return true;
}

double map_cache_owed_write_backs(const map_cache *cache, double region_bytes) {
    uint64_t changed = 0;
    for (size_t bucket = 0; bucket < cache->lines.bucket_count; bucket++) {
        for (keyed_link *link = cache->lines.buckets[bucket]; link; link = link->next) {
            uint64_t table_unit = link->key * cache->line_bytes >> cache->unit_shift;
            changed += KEYED_RECORD(link, map_line, number)->changed_at > cache->written_at[table_unit];
        }
    }
    double reach_bytes = (double)(cache->capacity_lines << cache->reach_shift);
    double miss_share = cache->has_overflowed        ? 1
                        : region_bytes > reach_bytes ? 1 - reach_bytes / region_bytes
                                                     : 0;
    return (double)changed * miss_share;
}

void map_line_expect_part(void *line) {
    ((map_line *)line)->parts_pending++;
}

void map_line_on_part_read(flash_drive *self, void *record, const die_delay *delay) {
    map_line *line = record;
    if (--line->parts_pending)
        return;
    fifo tickets = line->tickets;
    evict_a_line(self);
    TAILQ_INSERT_TAIL(&self->map_cache->by_use, line, by_use);
    for (ticket *waiting; (waiting = fifo_pop(&tickets));) {
        if (delay && waiting->wants.kind == READER_COMMAND)
            attribute_read(waiting->wants.record, delay, now_of(self));
        deliver_part(self, waiting->wants,
                     read_mapped(self, waiting->wants, waiting->offset_bytes, waiting->end_bytes), delay);
        slab_give(&self->tickets, waiting);
    }
}
