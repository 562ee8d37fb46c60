/* Where a file lies on a physical drive, as the file system tells through FIEMAP. A block device is in one
 * piece. */
#pragma once

#include "common/csrc/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t file_offset_bytes, drive_offset_bytes, size_bytes;
} mapped_extent;

/* It covers the start of the file, up to the first byte whose place is not known. */
typedef struct {
    mapped_extent *extents;
    size_t count, capacity;
    uint64_t known_bytes;
} file_map;

/* Learns the part of the file that is not yet known. Fails only for lack of memory. */
bool file_map_extend(file_map *map, int descriptor, uint64_t size_bytes, error_report *error);
/* As `io_file_locate`, for an offset below `known_bytes`. */
uint64_t file_map_locate(const file_map *map, uint64_t offset_bytes, uint64_t *drive_offset_bytes);
