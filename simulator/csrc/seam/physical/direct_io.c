#include "simulator/csrc/seam/physical/direct_io.h"

#include "simulator/csrc/seam/physical/fiemap_query.h"

#include <fcntl.h>
#include <sys/stat.h>

bool direct_io_is_buffered(int descriptor) {
#ifdef STATX_DIOALIGN
    struct statx status;
    return !statx(descriptor, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) &&
           (status.stx_mask & STATX_DIOALIGN) && !status.stx_dio_offset_align;
#else
    (void)descriptor;
    return false;
#endif
}

static extent_kind kind_of(uint32_t flags) {
    if (flags & FIEMAP_EXTENT_UNWRITTEN)
        return EXTENT_UNWRITTEN;
    if (flags & FIEMAP_EXTENT_UNKNOWN)
        return EXTENT_UNPLACED;
    if (flags & FIEMAP_EXTENT_NOT_ALIGNED)
        return EXTENT_INLINE;
    /* The flag for encryption implies this one, and inline encryption does allow direct I/O. */
    if ((flags & FIEMAP_EXTENT_ENCODED) && !(flags & FIEMAP_EXTENT_DATA_ENCRYPTED))
        return EXTENT_ENCODED;
    return EXTENT_PLAIN;
}

extent_kind direct_io_first_odd_extent(int descriptor, uint64_t end_bytes, uint64_t *offset_bytes) {
    fiemap_query query = {.room = {0}};
    for (bool is_first = true; *offset_bytes < end_bytes; is_first = false) {
        if (!fiemap_ask(&query, descriptor, *offset_bytes, end_bytes, is_first))
            return EXTENT_UNKNOWN;
        if (!query.asked.fm_mapped_extents)
            return EXTENT_HOLE;
        for (uint32_t index = 0; index < query.asked.fm_mapped_extents; index++) {
            const struct fiemap_extent *found = &query.asked.fm_extents[index];
            extent_kind kind = found->fe_logical > *offset_bytes ? EXTENT_HOLE : kind_of(found->fe_flags);
            if (kind != EXTENT_PLAIN)
                return kind;
            *offset_bytes = found->fe_logical + found->fe_length;
        }
    }
    return EXTENT_PLAIN;
}
