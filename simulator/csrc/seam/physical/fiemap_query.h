/* Asking a file system for a file's extents, some at a time. */
#pragma once

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

enum { EXTENTS_PER_CALL = 64 };

typedef union {
    struct fiemap asked;
    char room[sizeof(struct fiemap) + EXTENTS_PER_CALL * sizeof(struct fiemap_extent)];
} fiemap_query;

/* A file that was just written has no place until it is written out, which `sync` asks for. */
static inline bool fiemap_ask(fiemap_query *query, int descriptor, uint64_t start_bytes, uint64_t end_bytes,
                              bool sync) {
    query->asked = (struct fiemap){.fm_start = start_bytes,
                                   .fm_length = end_bytes - start_bytes,
                                   .fm_flags = sync ? FIEMAP_FLAG_SYNC : 0,
                                   .fm_extent_count = EXTENTS_PER_CALL};
    return !ioctl(descriptor, FS_IOC_FIEMAP, query);
}
