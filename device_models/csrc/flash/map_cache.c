#include "device_models/csrc/flash/map_cache.h"

#include "common/csrc/fail.h"

#include <stdlib.h>

typedef struct map_line {
    keyed_link number;
    TAILQ_ENTRY(map_line) by_use; /* once it is loaded */
    fifo waiting;                 /* `deferred_read`s, while it is being loaded */
    struct map_line *next_joined; /* is loaded by the same read */
    uint32_t parts_pending;
    uint64_t changed_at;
} map_line;

static uint64_t line_number_of(const map_cache *cache, uint64_t offset_bytes) {
    return (offset_bytes - cache->table_bytes) >> cache->reach_shift;
}

/* The line that a place in the cache held at the start. */
static uint64_t starting_line(const map_cache *cache, uint64_t place) {
    return place * cache->table_lines / cache->capacity_lines;
}

static void evict_a_line(map_cache *cache) {
    while (cache->first_unlisted < cache->capacity_lines)
        if (!keyed_set_find(&cache->lines, starting_line(cache, cache->first_unlisted++)))
            return;
    cache->has_overflowed = true;
    map_line *oldest = TAILQ_FIRST(&cache->by_use);
    uint64_t offset_bytes = oldest->number.key * cache->line_bytes;
    uint64_t *written_at = &cache->written_at[offset_bytes >> cache->unit_shift];
    if (oldest->changed_at > *written_at) {
        *written_at = cache->changes;
        cache->drive->counters.map_write_backs++;
        buffer_store(cache->buffer, NULL, offset_bytes, cache->line_bytes);
    }
    TAILQ_REMOVE(&cache->by_use, oldest, by_use);
    keyed_set_remove(&cache->lines, &oldest->number);
    slab_give(&cache->records, oldest);
}

static map_line **last_loading_beside(const map_cache *cache, const map_line *line) {
    return &cache->last_loading[line->number.key * cache->line_bytes >> cache->unit_shift];
}

static void begin_loading(map_cache *cache, map_line *line) {
    map_line **last = cache->last_loading ? last_loading_beside(cache, line) : NULL;
    uint64_t offset_bytes = line->number.key * cache->line_bytes;
    if (last && *last) {
        (*last)->next_joined = line;
        line->parts_pending = 1;
    } else {
        read_mapped(cache->buffer, (reader){&cache->client, line}, offset_bytes,
                    offset_bytes + cache->line_bytes);
    }
    if (last && line->parts_pending)
        *last = line;
}

static map_line *add_line(map_cache *cache, uint64_t number) {
    map_line *line = slab_take(&cache->records, &cache->drive->error);
    if (!line)
        return NULL;
    *line = (map_line){.number.key = number};
    uint64_t place = divide_up(number * cache->capacity_lines, cache->table_lines);
    bool unlisted = cache->first_unlisted <= place && starting_line(cache, place) == number;
    if (!keyed_set_add(&cache->lines, &line->number, &cache->drive->error))
        return NULL;
    if (unlisted) {
        cache->drive->counters.map_hits++;
    } else {
        cache->drive->counters.map_misses++;
        begin_loading(cache, line);
        if (line->parts_pending)
            return line;
        evict_a_line(cache);
    }
    TAILQ_INSERT_TAIL(&cache->by_use, line, by_use);
    return line;
}

/* True if the range's line is loaded. Otherwise the range becomes a part for `wants`, and is read when it is.
 */
static bool look_up(map_cache *cache, reader wants, uint64_t offset_bytes, uint64_t end_bytes,
                    bool changes_it) {
    uint64_t number = line_number_of(cache, offset_bytes);
    map_line *line = KEYED_RECORD(keyed_set_find(&cache->lines, number), map_line, number);
    cache->drive->counters.map_hits += line != NULL;
    line = line ? line : add_line(cache, number);
    if (!line)
        return true;
    if (changes_it)
        line->changed_at = ++cache->changes;
    if (line->parts_pending) {
        defer_read(&line->waiting, wants, offset_bytes, end_bytes, &cache->deferred_reads,
                   &cache->drive->error);
        return false;
    }
    TAILQ_REMOVE(&cache->by_use, line, by_use);
    TAILQ_INSERT_TAIL(&cache->by_use, line, by_use);
    return true;
}

__attribute__((noinline)) uint32_t map_cache_read(map_cache *cache, reader wants, uint64_t offset_bytes,
                                                  uint64_t end_bytes) {
    uint32_t ready_bytes = 0;
    while (offset_bytes < end_bytes) {
        uint64_t line_end =
            cache->table_bytes + ((line_number_of(cache, offset_bytes) + 1) << cache->reach_shift);
        uint64_t part_end = MIN(end_bytes, line_end);
        if (look_up(cache, wants, offset_bytes, part_end, false))
            ready_bytes += read_mapped(cache->buffer, wants, offset_bytes, part_end);
        offset_bytes = part_end;
    }
    return ready_bytes;
}

/* A write waits for its line but for no data, so its range is empty. */
static void before_change(void *cache, reader wants, uint64_t offset_bytes) {
    look_up(cache, wants, offset_bytes, offset_bytes, true);
}

static void expect_part(void *line) {
    ((map_line *)line)->parts_pending++;
}

static void finish_loading(map_cache *cache, map_line *line, const die_delay *delay) {
    line->parts_pending = 0;
    /* A copy, because the reads that go on below may evict the line. */
    fifo waiting = line->waiting;
    evict_a_line(cache);
    TAILQ_INSERT_TAIL(&cache->by_use, line, by_use);
    for (deferred_read *read; (read = fifo_pop(&waiting));) {
        if (read->wants.client->is_host)
            attribute_read(read->wants.record, delay, cache->drive->now_ns);
        uint32_t ready_bytes = read_mapped(cache->buffer, read->wants, read->offset_bytes, read->end_bytes);
        reader_deliver_part(read->wants, ready_bytes, delay);
        slab_give(&cache->deferred_reads, read);
    }
}

static void deliver_part(read_client *client, void *record, uint32_t size_bytes, const die_delay *delay) {
    (void)size_bytes;
    map_cache *cache = (map_cache *)client;
    map_line *line = record;
    if (--line->parts_pending)
        return;
    if (cache->last_loading)
        *last_loading_beside(cache, line) = NULL;
    while (line) {
        map_line *next = line->next_joined;
        finish_loading(cache, line, delay);
        line = next;
    }
}

double map_cache_owed_write_backs(const map_cache *cache, double region_bytes) {
    uint64_t dirty_lines = 0;
    for (size_t bucket = 0; bucket < cache->lines.bucket_count; bucket++) {
        for (keyed_link *link = cache->lines.buckets[bucket]; link; link = link->next) {
            uint64_t table_unit = link->key * cache->line_bytes >> cache->unit_shift;
            dirty_lines += KEYED_RECORD(link, map_line, number)->changed_at > cache->written_at[table_unit];
        }
    }
    double reach_bytes = (double)(cache->capacity_lines << cache->reach_shift);
    double miss_share = cache->has_overflowed        ? 1
                        : region_bytes > reach_bytes ? 1 - reach_bytes / region_bytes
                                                     : 0;
    return (double)dirty_lines * miss_share;
}

map_cache *map_cache_open(write_buffer *buffer) {
    device *drive = &buffer->front->base;
    const flash_layout *layout = &buffer->ftl->layout;
    const ftl_config *config = &buffer->ftl->config;
    map_cache *cache = allocate(1, sizeof *cache, &drive->error);
    if (!cache)
        return NULL;
    uint32_t line_bytes = config->map_line_bytes ? config->map_line_bytes : layout->unit_bytes;
    uint64_t table_lines =
        divide_up((layout_units(layout) - layout->table_units) * MAP_ENTRY_BYTES, line_bytes);
    *cache =
        (map_cache){.client = {expect_part, deliver_part, false},
                    .buffer = buffer,
                    .drive = drive,
                    .records.record_bytes = sizeof(map_line),
                    .deferred_reads.record_bytes = sizeof(deferred_read),
                    .unit_shift = layout->unit_shift,
                    .line_bytes = line_bytes,
                    .reach_shift = (uint32_t)__builtin_ctz(line_bytes / MAP_ENTRY_BYTES) + layout->unit_shift,
                    .table_bytes = layout_table_bytes(layout),
                    .table_lines = table_lines,
                    .capacity_lines = MIN(config->map_cache_bytes / line_bytes, table_lines),
                    .written_at = allocate(layout->table_units, sizeof *cache->written_at, &drive->error)};
    if (config->map_joins_misses)
        cache->last_loading = allocate(layout->table_units, sizeof(map_line *), &drive->error);
    if (!cache->written_at || (config->map_joins_misses && !cache->last_loading)) {
        map_cache_close(cache);
        return NULL;
    }
    TAILQ_INIT(&cache->by_use);
    buffer->map = (map_listener){before_change, cache};
    return cache;
}

void map_cache_close(map_cache *cache) {
    if (!cache)
        return;
    keyed_set_free(&cache->lines);
    slab_free(&cache->records);
    slab_free(&cache->deferred_reads);
    free(cache->written_at);
    free((void *)cache->last_loading);
    free(cache);
}
