/*
 * The sort-merge join. Both sides are sorted into runs, and the last merge of each feeds the join directly. A
 * side that fits in memory beside the other stays there.
 *
 * The build side's records of one key are held while the probe side's go by. If they are too many to hold,
 * they are spilled, and read again for each block of the probe side's records.
 */
#include "engine/csrc/join/matches.h"
#include "engine/csrc/spill/sorter.h"

enum { GROUP_SHARE = 16 };

typedef struct {
    record_sink cross;
    const plan_node *node;
    sorter build, probe;
    const char *build_record, *probe_record;
    char *key, *build_copies, *probe_copies;
    record_list group;
    uint64_t group_capacity, steps;
    match_list matches;
} merge_join;

static bool push_pairs(merge_join *self, worker *who) {
    const plan_node *node = self->node;
    seam_charge(who->run->io, WORK_COMPARISON, self->steps);
    seam_charge(who->run->io, WORK_BYTE,
                (uint64_t)self->matches.probe_side.count *
                    (node->input_format.size_bytes + node->build_format.size_bytes));
    self->steps = 0;
    return matches_push(
        &self->matches, who,
        &(record_batch){.records = self->probe_copies, .stride_bytes = node->input_format.size_bytes});
}

static inline bool add_pair(merge_join *self, worker *who, const char *build, const char *probe) {
    size_t place = self->matches.probe_side.count, build_bytes = self->node->build_format.size_bytes,
           probe_bytes = self->node->input_format.size_bytes;
    copy_record(self->build_copies + place * build_bytes, build, build_bytes);
    copy_record(self->probe_copies + place * probe_bytes, probe, probe_bytes);
    return matches_add(&self->matches, (row_index)place, self->build_copies + place * build_bytes) <
               who->run->settings->batch_rows ||
           push_pairs(self, who);
}

static bool has_key(merge_join *self, const char *record) {
    self->steps++;
    return record && keys_equal(record, self->key, self->node->input_format.key_bytes);
}

/* Fills the group with as many of a side's records of the current key as it holds. */
static bool gather(merge_join *self, worker *who, sorter *side, const char **record) {
    for (self->group.count = 0; self->group.count < self->group_capacity && has_key(self, *record);) {
        char *place = record_list_add(&self->group, who->error);
        if (!place)
            return false;
        copy_record(place, *record, side->config.record_bytes);
        if (!sorter_next(side, who, record))
            return false;
    }
    return true;
}

static bool cross_with_group(record_sink *sink, worker *who, const record_batch *rows) {
    merge_join *self = HOLDER_OF(sink, merge_join, cross);
    for (uint32_t row = 0; row < rows->count && !who->run->stopping; row++)
        for (uint64_t index = 0; index < self->group.count; index++)
            if (!add_pair(self, who, record_in(rows, row), record_at(&self->group, index)))
                return false;
    return true;
}

static bool join_large_group(merge_join *self, worker *who) {
    uint32_t record_bytes = self->node->build_format.size_bytes, page_bytes = who->run->settings->page_bytes;
    partitioner writer;
    spill_file file = {0};
    bool ok = partitioner_open(&writer, who, &file, 1, page_bytes, PARTITIONER_CLASSIC);
    while (ok && self->group.count) {
        partitioner_charge(who->run, self->group.count, record_bytes);
        for (uint64_t index = 0; ok && index < self->group.count; index++)
            ok = partitioner_put(&writer, who, 0, record_at(&self->group, index), record_bytes);
        ok = ok && gather(self, who, &self->build, &self->build_record);
    }
    ok = ok && partitioner_finish(&writer, who);
    partitioner_close(&writer, who->run);
    while (ok && has_key(self, self->probe_record) && !who->run->stopping)
        ok = gather(self, who, &self->probe, &self->probe_record) &&
             stream_feed(who, whole_stream(&file, 0, record_bytes),
                         stream_feed_bytes(page_bytes, record_bytes), 1, &self->cross);
    return spill_file_delete(&file, who) && ok;
}

static bool join_group(merge_join *self, worker *who) {
    copy_record(self->key, self->build_record, self->node->build_format.key_bytes);
    if (!gather(self, who, &self->build, &self->build_record))
        return false;
    if (self->group.count == self->group_capacity && has_key(self, self->build_record))
        return join_large_group(self, who);
    do {
        for (uint64_t index = 0; index < self->group.count; index++)
            if (!add_pair(self, who, record_at(&self->group, index), self->probe_record))
                return false;
        if (!sorter_next(&self->probe, who, &self->probe_record))
            return false;
    } while (has_key(self, self->probe_record) && !who->run->stopping);
    return true;
}

static bool merge(merge_join *self, worker *who) {
    bool ok = sorter_next(&self->build, who, &self->build_record) &&
              sorter_next(&self->probe, who, &self->probe_record);
    while (ok && self->build_record && self->probe_record && !who->run->stopping) {
        int order = compare_keys(self->build_record, self->probe_record, self->node->build_format.key_bytes);
        self->steps++;
        ok = order < 0   ? sorter_next(&self->build, who, &self->build_record)
             : order > 0 ? sorter_next(&self->probe, who, &self->probe_record)
                         : join_group(self, who);
    }
    return ok && push_pairs(self, who);
}

static bool sort_side(sorter *sorted, worker *who, packer *side, uint64_t memory_bytes) {
    sorter_prepare(sorted, who, sorter_config_of(side->format, side->input->estimated_rows, memory_bytes));
    if (who->run->settings->allocation_binds_scans && sorted->capacity < side->input->estimated_rows)
        side->base.input_buffer_bytes = sorted->output_buffer_bytes;
    return packer_run(side, who, &sorted->sink);
}

/* The two last merges share what the sides in memory leave, by their numbers of runs. */
static bool start_merges(merge_join *self, worker *who, uint64_t memory_bytes) {
    sorter *build = &self->build, *probe = &self->probe;
    uint64_t build_runs = sorter_run_count(build), probe_runs = sorter_run_count(probe),
             free_bytes = memory_bytes - (build_runs ? 0 : sorter_held_bytes(build)) -
                          (probe_runs ? 0 : sorter_held_bytes(probe)),
             build_bytes = build_runs ? free_bytes : 0;
    if (build_runs && probe_runs) {
        uint64_t least_bytes = spill_file_memory_bytes(1) +
                               merger_bytes(1, who->run->settings->page_bytes, self->group.record_bytes);
        build_bytes =
            least_bytes + left_of(free_bytes, 2 * least_bytes) / (build_runs + probe_runs) * build_runs;
    }
    uint64_t merging_bytes = left_of(free_bytes, spill_file_memory_bytes(1));
    return sorter_reduce(build, who, merging_bytes, build_bytes) &&
           sorter_reduce(probe, who, merging_bytes, free_bytes - build_bytes) &&
           sorter_start_output(build, who, build_bytes) &&
           sorter_start_output(probe, who, free_bytes - build_bytes);
}

static uint64_t least_side_bytes(const query *run, const plan_node *node) {
    return MAX(sorter_least_bytes(run, sorter_config_of(&node->build_format, node->build->estimated_rows, 0)),
               sorter_least_bytes(run,
                                  sorter_config_of(&node->input_format, node->input->estimated_rows, 0))) +
           spill_file_memory_bytes(1);
}

static bool sort_sides(merge_join *self, worker *who, packer *build, packer *probe, uint64_t memory_bytes) {
    uint64_t least_bytes = least_side_bytes(who->run, self->node),
             probe_bytes = sorter_wanted_bytes(
                 who->run, sorter_config_of(probe->format, probe->input->estimated_rows, 0));
    if (!sort_side(&self->build, who, build, memory_bytes) || !sorter_end_input(&self->build, who))
        return false;
    uint64_t left_bytes = memory_bytes - sorter_held_bytes(&self->build);
    if (!self->build.runs.file && left_bytes < MAX(MIN(probe_bytes, memory_bytes / 4 * 3), least_bytes) &&
        !(sorter_spill(&self->build, who) && sorter_end_input(&self->build, who)))
        return false;
    if (!sort_side(&self->probe, who, probe, memory_bytes - sorter_held_bytes(&self->build)) ||
        !sorter_end_input(&self->probe, who))
        return false;
    if (self->build.runs.file && !self->probe.runs.file &&
        memory_bytes - sorter_held_bytes(&self->probe) < MAX(least_bytes, memory_bytes / 2) &&
        !(sorter_spill(&self->probe, who) && sorter_end_input(&self->probe, who)))
        return false;
    return start_merges(self, who, memory_bytes);
}

bool run_sort_merge_join(worker *who, const plan_node *node, consumer *output) {
    query *run = who->run;
    operator_stats *stats = who->working_for;
    uint32_t build_bytes = node->build_format.size_bytes, probe_bytes = node->input_format.size_bytes,
             rows = run->settings->batch_rows;
    uint64_t least_group_bytes = record_list_least_bytes(MAX(build_bytes, probe_bytes), 0),
             spilling_bytes = stream_round_trip_bytes(run->settings->page_bytes, build_bytes),
             sorting_bytes = sorter_wanted_bytes(
                                 run, sorter_config_of(&node->build_format, node->build->estimated_rows, 0)) +
                             sorter_wanted_bytes(
                                 run, sorter_config_of(&node->input_format, node->input->estimated_rows, 0));
    stats->least_bytes =
        least_group_bytes + spilling_bytes + least_side_bytes(run, node) + merger_bytes(0, 0, 0);
    stats->wanted_bytes =
        least_group_bytes + spilling_bytes + sorting_bytes + sorting_bytes / (GROUP_SHARE - 1);
    uint64_t memory_bytes = MAX(node->working_bytes, stats->least_bytes),
             group_bytes = least_group_bytes + (memory_bytes - stats->least_bytes) / GROUP_SHARE;
    arena memory = arena_of(who);
    merge_join self = {{cross_with_group},
                       node,
                       .key = arena_allocate_raw(&memory, node->build_format.key_bytes, who->error),
                       .build_copies = arena_allocate_raw(&memory, (size_t)rows * build_bytes, who->error),
                       .probe_copies = arena_allocate_raw(&memory, (size_t)rows * probe_bytes, who->error),
                       .group =
                           record_list_of(who, MAX(build_bytes, probe_bytes), block_bytes_for(group_bytes))};
    self.group_capacity = record_list_capacity(&self.group, group_bytes, 0);
    packer build = {0}, probe = {0};
    bool ok = self.key && self.build_copies && self.probe_copies &&
              matches_open(&self.matches, node, output, &memory, who->error) &&
              packer_open(&build, who, node->build, &node->build_format, true, &memory) &&
              packer_open(&probe, who, node->input, &node->input_format, true, &memory) &&
              sort_sides(&self, who, &build, &probe, memory_bytes - group_bytes - spilling_bytes) &&
              merge(&self, who);
    ok &= sorter_close(&self.build, who);
    ok &= sorter_close(&self.probe, who);
    record_list_free(&self.group);
    packer_close(&build, run);
    packer_close(&probe, run);
    arena_free(&memory);
    return ok;
}
