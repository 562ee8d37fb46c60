/* Hash partitioning by itself, to be timed. Its output is the number of rows in each partition. */
#include "engine/csrc/records/packer.h"
#include "engine/csrc/spill/partitioner.h"

typedef struct {
    record_sink sink;
    const plan_node *node;
    partitioner writer;
    uint64_t *hashes;
} partitioning;

static bool take(record_sink *sink, worker *who, const record_batch *rows) {
    partitioning *self = HOLDER_OF(sink, partitioning, sink);
    hash_records(who->run, rows, self->node->input_format.key_bytes, 0, self->hashes);
    partitioner_charge(who->run, rows->count, rows->stride_bytes);
    for (uint32_t row = 0; row < rows->count; row++)
        if (!partitioner_put(&self->writer, who, hash_below(self->hashes[row], self->node->partitions),
                             record_in(rows, row), rows->stride_bytes))
            return false;
    return true;
}

static bool push_sizes(const plan_node *node, worker *who, const spill_file *file, consumer *output) {
    for (uint32_t partition = 0; partition < file->stream_count; partition++) {
        uint64_t rows = file->streams[partition].size_bytes / node->input_format.size_bytes;
        if (!push_batch(output, who, &(batch){1, &(const char *){(const char *)&rows}}))
            return false;
    }
    return true;
}

bool run_partition(worker *who, const plan_node *node, consumer *output) {
    const query_settings *settings = who->run->settings;
    operator_stats *stats = who->working_for;
    arena memory = arena_of(who);
    spill_file file = {0};
    partitioning self = {
        {take}, node, .hashes = arena_allocate(&memory, settings->batch_rows, sizeof(uint64_t), who->error)};
    stats->least_bytes = stats->wanted_bytes = partitioner_bytes(node->partitions, node->output_buffer_bytes);
    packer input;
    bool ok = packer_open(&input, who, node->input, &node->input_format, true, &memory) && self.hashes &&
              (settings->is_dry_run || partitioner_open(&self.writer, who, &file, node->partitions,
                                                        node->output_buffer_bytes, settings->partitioner));
    stats->passes = 1;
    stats->partitions = node->partitions;
    stats->output_buffer_bytes = self.writer.buffer_bytes;
    ok = ok && packer_run(&input, who, &self.sink) && partitioner_finish(&self.writer, who) &&
         push_sizes(node, who, &file, output);
    partitioner_close(&self.writer, who->run);
    /* Trimming the partitions is no part of making them. */
    io_file_close(who->run->io, file.file);
    file.file = NULL;
    spill_file_delete(&file, who);
    packer_close(&input, who->run);
    arena_free(&memory);
    return ok;
}
