#include "simulator/csrc/seam/physical/file_map.h"

#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"
#include "simulator/csrc/seam/physical/fiemap_query.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool append(file_map *map, mapped_extent added, error_report *error) {
    map->known_bytes += added.size_bytes;
    size_t last = map->count - 1;
    if (map->count &&
        map->extents[last].drive_offset_bytes + map->extents[last].size_bytes == added.drive_offset_bytes) {
        map->extents[last].size_bytes += added.size_bytes;
        return true;
    }
    if (map->count == map->capacity) {
        mapped_extent *larger = enlarge(map->extents, &map->capacity, sizeof *larger, error);
        if (!larger)
            return false;
        map->extents = larger;
    }
    map->extents[map->count++] = added;
    return true;
}

bool file_map_extend(file_map *map, int descriptor, uint64_t size_bytes, error_report *error) {
    struct stat status;
    if (!fstat(descriptor, &status) && S_ISBLK(status.st_mode))
        return append(map, (mapped_extent){0, 0, size_bytes}, error);
    fiemap_query query = {.room = {0}};
    while (map->known_bytes < size_bytes) {
        if (!fiemap_ask(&query, descriptor, map->known_bytes, size_bytes, !map->count) ||
            !query.asked.fm_mapped_extents)
            return true;
        for (uint32_t index = 0; index < query.asked.fm_mapped_extents; index++) {
            const struct fiemap_extent *found = &query.asked.fm_extents[index];
            uint64_t skipped_bytes = map->known_bytes - found->fe_logical;
            if (found->fe_flags &
                    (FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_ENCODED | FIEMAP_EXTENT_NOT_ALIGNED) ||
                skipped_bytes >= found->fe_length)
                return true;
            if (!append(map,
                        (mapped_extent){map->known_bytes, found->fe_physical + skipped_bytes,
                                        found->fe_length - skipped_bytes},
                        error))
                return false;
        }
    }
    return true;
}

uint64_t file_map_locate(const file_map *map, uint64_t offset_bytes, uint64_t *drive_offset_bytes) {
    size_t low = 0;
    for (size_t high = map->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(map->extents[middle].file_offset_bytes <= offset_bytes ? &low : &high) = middle;
    }
    const mapped_extent *holder = &map->extents[low];
    *drive_offset_bytes = holder->drive_offset_bytes + (offset_bytes - holder->file_offset_bytes);
    return holder->size_bytes - (offset_bytes - holder->file_offset_bytes);
}
