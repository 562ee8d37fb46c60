#include "engine/csrc/join/hashing.h"

bool hashing_open(hashing *self, worker *who, const plan_node *node, consumer *output) {
    *self = (hashing){.node = node, .memory = arena_of(who)};
    arena *memory = &self->memory;
    size_t threads = who->run->settings->threads, rows = who->run->settings->batch_rows;
    self->workers = arena_allocate(memory, threads, sizeof *self->workers, who->error);
    if (!self->workers)
        return false;
    for (hashing_worker *own = self->workers; own < self->workers + threads; own++) {
        own->build_hashes = arena_allocate(memory, 2 * rows, sizeof(uint64_t), who->error);
        own->build_rows = arena_allocate(memory, 2 * rows, sizeof(row_index), who->error);
        own->slots = arena_allocate(memory, rows, sizeof(table_slot *), who->error);
        own->bitmaps = arena_allocate(memory, rows, sizeof(uint32_t), who->error);
        if (!own->bitmaps || !own->build_hashes || !own->build_rows || !own->slots ||
            !matches_open(&own->matches, node, output, memory, who->error))
            return false;
        own->probe_hashes = own->build_hashes + rows;
        own->probe_rows = own->build_rows + rows;
    }
    return packer_open(&self->build, who, node->build, &node->build_format,
                       node->is_serial || node->kind == NODE_BNL_JOIN, memory) &&
           packer_open(&self->probe, who, node->input, &node->input_format, node->is_serial, memory);
}

void hashing_close(hashing *self) {
    packer_close(&self->build, self->memory.run);
    packer_close(&self->probe, self->memory.run);
    arena_free(&self->memory);
}

bool feed_side(const join_side *side, worker *who, uint64_t memory_bytes, uint32_t workers,
               record_sink *sink) {
    return side->source ? packer_run(side->source, who, sink)
                        : stream_feed(who, side->spilled, memory_bytes, workers, sink);
}

WITH_WIDE_VECTORS static void find_bitmaps(const uint64_t *restrict hashes, size_t rows,
                                           uint32_t *restrict bitmaps) {
    for (size_t row = 0; row < rows; row++)
        bitmaps[row] = bitmap_of(hashes[row]);
}

/* Each step goes through the whole batch and prefetches for the next step, so that cache misses overlap. */
static uint32_t find_candidates(const hashing_worker *own, const hash_table *shared, size_t rows) {
    const hash_table copy = *shared, *table = &copy;
    const uint64_t *hashes = own->probe_hashes;
    const table_slot **slots = own->slots;
    row_index *candidates = own->probe_rows;
    uint32_t *bitmaps = own->bitmaps;
    for (size_t row = 0; row < rows; row++) {
        const table_bucket *bucket = bucket_of(table, hashes[row]);
        slots[row] = &bucket->slots[hash_below(hashes[row], bucket->slot_count)];
        prefetch(slots[row]);
    }
    find_bitmaps(hashes, rows, bitmaps);
    for (size_t row = 0; row < rows; row++)
        bitmaps[row] &= ~slots[row]->bitmap;
    uint32_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        candidates[count] = (row_index)row;
        count += !bitmaps[row];
    }
    for (uint32_t index = 0; index < count; index++)
        prefetch(record_at(&bucket_of(table, hashes[candidates[index]])->records,
                           slots[candidates[index]]->start));
    return count;
}

bool probe_table(const hashing *self, worker *who, const hash_table *table, const record_batch *rows) {
    query *run = who->run;
    hashing_worker *own = &self->workers[who->number];
    hash_records(run, rows, table->key_bytes, table->seed, own->probe_hashes);
    if (!table->granted_blocks)
        return true;
    uint32_t count = find_candidates(own, table, rows->count), batch_rows = run->settings->batch_rows;
    uint64_t compared = 0, slots_visited = 0;
    const table_slot *last_slot = NULL;
    for (uint32_t index = 0; index < count; index++) {
        row_index row = own->probe_rows[index];
        const record_list *records = &bucket_of(table, own->probe_hashes[row])->records;
        const char *key = record_in(rows, row);
        uint32_t first = own->slots[row][0].start, end = own->slots[row][1].start;
        compared += end - first;
        /* Equal keys in a row, as in a clustered table, miss the cache only once. */
        slots_visited += own->slots[row] != last_slot;
        last_slot = own->slots[row];
        for (uint32_t place = first; place < end; place++) {
            const char *record = record_at(records, place);
            if (!keys_equal(key, record, table->key_bytes) ||
                matches_add(&own->matches, row, record) < batch_rows)
                continue;
            if (!matches_push(&own->matches, who, rows))
                return false;
            if (run->stopping)
                return true;
        }
    }
    seam_charge(run->io, WORK_HASH, count);
    seam_charge(run->io, WORK_COMPARISON, compared);
    seam_charge_visits(run->io, rows->count, table->directory_bytes);
    seam_charge_visits(run->io, slots_visited, table->size_bytes);
    return matches_push(&own->matches, who, rows);
}
