/* What the kernel says of direct I/O on a file. That it accepts O_DIRECT says nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* True if statx says that direct I/O on the file is buffered. Kernels before 6.1 do not say. */
bool direct_io_is_buffered(int descriptor);

typedef enum {
    EXTENT_PLAIN,     /* a read goes to the drive as it is */
    EXTENT_UNKNOWN,   /* the file system has no FIEMAP */
    EXTENT_HOLE,      /* read as zeros, from nowhere */
    EXTENT_UNWRITTEN, /* allocated, and also read as zeros */
    EXTENT_ENCODED,   /* compressed */
    EXTENT_INLINE,    /* kept with the metadata */
    EXTENT_UNPLACED   /* only in memory so far */
} extent_kind;

/* Writes the file out, and moves `offset_bytes` on to the first extent below `end_bytes` that is not plain.
 */
extent_kind direct_io_first_odd_extent(int descriptor, uint64_t end_bytes, uint64_t *offset_bytes);
