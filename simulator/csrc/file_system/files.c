#include "common/csrc/fail.h"
#include "simulator/csrc/file_system/file_system.h"

#include <stdlib.h>

bool file_system_open(file_system *self, uint64_t capacity_bytes, const dirty_limits *limits,
                      error_report *error) {
    *self = (file_system){.out = {.records.record_bytes = sizeof(unsent_request), .error = error},
                          .limits = *limits,
                          .next_tick_ns = NEVER_NS,
                          .unawaited.is_background = true};
    TAILQ_INIT(&self->dirty_files);
    if (!journal_open(&self->log, capacity_bytes, &self->out))
        return false;
    uint64_t first = journal_end_bytes(&self->log) / CLUSTER_BYTES;
    uint64_t end = MIN(capacity_bytes / CLUSTER_BYTES, (uint64_t)UINT32_MAX);
    if (end < 2 * first)
        return FAIL_INPUT(error,
                          "--device: a file system needs a drive of at least 1 MiB; choose a larger one");
    return free_space_open(&self->space, first, end, error);
}

static void free_file(modelled_file *file) {
    LIST_REMOVE(file, of_all);
    if (file->writer)
        free(file->writer->clusters);
    cluster_map_free(&file->map);
    free(file->dirty);
    free(file);
}

void file_system_close(file_system *self) {
    while (!LIST_EMPTY(&self->all_files))
        free_file(LIST_FIRST(&self->all_files)); // NOLINT(clang-analyzer-unix.Malloc)
    keyed_set_free(&self->files);
    free_space_close(&self->space);
    journal_close(&self->log);
    slab_free(&self->out.records);
}

modelled_file *file_hold(file_system *self, uint64_t key) {
    modelled_file *file = KEYED_RECORD(keyed_set_find(&self->files, key), modelled_file, by_key);
    if (!file) {
        file = allocate(1, sizeof *file, self->out.error);
        if (!file)
            return NULL;
        *file = (modelled_file){.by_key.key = key, .number = self->files_made++};
        LIST_INSERT_HEAD(&self->all_files, file, of_all);
        if (!keyed_set_add(&self->files, &file->by_key, self->out.error))
            return NULL;
    }
    file->users++;
    return file;
}

void file_let_go(file_system *self, modelled_file *file) {
    if (--file->users || !file->is_removed)
        return;
    /* It can have been opened again through /proc. */
    file_punch(self, file, 0, MAX_FILE_BYTES);
    if (file->dirty_count)
        TAILQ_REMOVE(&self->dirty_files, file, by_age);
    free_file(file);
}

uint16_t blocks_touched(uint64_t index, uint64_t offset_bytes, uint64_t end_bytes) {
    uint64_t start_bytes = index * CLUSTER_BYTES;
    uint64_t first = (MAX(offset_bytes, start_bytes) - start_bytes) / BLOCK_BYTES;
    uint64_t end = divide_up(MIN(end_bytes - start_bytes, (uint64_t)CLUSTER_BYTES), BLOCK_BYTES);
    return (uint16_t)((1U << end) - (1U << first));
}

/* A file that is being written is expected to double. */
static bool reserve(file_system *self, modelled_file *file, uint64_t offset_bytes, uint64_t size_bytes,
                    unsigned growth) {
    uint64_t first = offset_bytes / CLUSTER_BYTES, end = divide_up(offset_bytes + size_bytes, CLUSTER_BYTES);
    uint64_t missing = 0;
    for (uint64_t index = first; index < end && missing <= self->space.free_count; index++)
        missing += !cluster_find(&file->map, index);
    if (missing > self->space.free_count)
        return false;
    uint64_t expected_end = MAX(end + growth * (end - 1), divide_up(file->size_bytes, CLUSTER_BYTES));
    for (uint64_t index = first; missing && index < end; index++)
        if (!cluster_find(&file->map, index) &&
            !cluster_place(&file->map, &self->space, index, expected_end, self->out.error))
            return false;
    return true;
}

bool file_reserve(file_system *self, modelled_file *file, uint64_t offset_bytes, uint64_t size_bytes) {
    return reserve(self, file, offset_bytes, size_bytes, 1);
}

bool file_add_existing(file_system *self, modelled_file *file, uint64_t offset_bytes, uint64_t size_bytes) {
    uint64_t end_bytes = offset_bytes + size_bytes;
    if (!reserve(self, file, offset_bytes, size_bytes, 0))
        return false;
    for (uint64_t index = offset_bytes / CLUSTER_BYTES; index * CLUSTER_BYTES < end_bytes; index++)
        cluster_find(&file->map, index)->stored |= blocks_touched(index, offset_bytes, end_bytes);
    return true;
}

static void note_space(file_system *self, const cluster *place) {
    journal_note(&self->log, METADATA_BLOCK_BITMAP, (uint64_t)place->place * CLUSTER_BYTES);
    journal_note(&self->log, METADATA_GROUP_TABLE, 0);
}

void file_note_attributes(file_system *self, modelled_file *file) {
    file->changed_in = journal_note(&self->log, METADATA_INODE, file->number);
}

static void note_layout(file_system *self, modelled_file *file) {
    file_note_attributes(self, file);
    file->resized_in = file->changed_in;
    file->was_written_durably = false;
}

void file_note_size(file_system *self, modelled_file *file, uint64_t size_bytes) {
    if (size_bytes != file->journalled_size_bytes)
        note_layout(self, file);
    file->size_bytes = file->journalled_size_bytes = size_bytes;
}

void file_note_preallocated(file_system *self, modelled_file *file, uint64_t offset_bytes,
                            uint64_t size_bytes) {
    uint64_t end_bytes = offset_bytes + size_bytes;
    for (uint64_t index = offset_bytes / CLUSTER_BYTES; index * CLUSTER_BYTES < end_bytes; index++)
        note_space(self, cluster_find(&file->map, index));
    file->preallocated_bytes = MAX(file->preallocated_bytes, end_bytes);
    note_layout(self, file);
}

void file_clean(file_system *self, cluster *place, uint16_t blocks) {
    self->dirty_blocks -= (unsigned)__builtin_popcount(place->dirty & blocks);
    place->dirty &= (uint16_t)~blocks;
}

void file_note_stored(file_system *self, modelled_file *file, cluster *place, uint16_t blocks,
                      uint64_t offset_bytes) {
    if (blocks & ~place->stored) {
        if (offset_bytes >= file->preallocated_bytes)
            note_space(self, place);
        note_layout(self, file);
    }
    place->stored |= blocks;
    file_clean(self, place, blocks);
}

void file_punch(file_system *self, modelled_file *file, uint64_t offset_bytes, uint64_t end_bytes) {
    request_run run = {.out = &self->out, .operation = &self->unawaited, .op = OP_DISCARD};
    offset_bytes = round_up(offset_bytes, BLOCK_BYTES);
    end_bytes -= end_bytes % BLOCK_BYTES;
    if (end_bytes >= file->preallocated_bytes)
        file->preallocated_bytes = MIN(file->preallocated_bytes, offset_bytes);
    uint64_t end = offset_bytes < end_bytes ? divide_up(end_bytes, CLUSTER_BYTES) : 0;
    for (uint64_t index = offset_bytes / CLUSTER_BYTES; (index = cluster_next(&file->map, index)) < end;
         index++) {
        cluster *place = cluster_find(&file->map, index);
        uint16_t blocks = blocks_touched(index, offset_bytes, end_bytes);
        unsigned trimmed = blocks & place->stored;
        if (trimmed) {
            uint64_t first = (unsigned)__builtin_ctz(trimmed), last = 31U - (unsigned)__builtin_clz(trimmed);
            run_add(&run, (uint64_t)place->place * CLUSTER_BYTES + first * BLOCK_BYTES,
                    (last + 1 - first) * BLOCK_BYTES);
            note_space(self, place);
            note_layout(self, file);
        }
        place->stored &= (uint16_t)~blocks;
        file_clean(self, place, blocks);
        if (!place->stored && !place->dirty)
            cluster_release(place, &self->space);
    }
    run_end(&run);
}

void file_note_name(file_system *self, modelled_file *directory, modelled_file *file) {
    journal_note(&self->log, METADATA_DIRECTORY, directory->number);
    note_layout(self, directory);
    file_note_attributes(self, file);
}

void file_note_made(file_system *self, modelled_file *file) {
    journal_note(&self->log, METADATA_INODE_BITMAP, 0);
    journal_note(&self->log, METADATA_GROUP_TABLE, 0);
    note_layout(self, file);
}

void file_remove(file_system *self, modelled_file *file) {
    keyed_set_remove(&self->files, &file->by_key);
    file->is_removed = true;
    file_punch(self, file, 0, MAX_FILE_BYTES);
    file_note_made(self, file);
    /* The list of orphans begins there. */
    journal_note(&self->log, METADATA_SUPERBLOCK, 0);
}
