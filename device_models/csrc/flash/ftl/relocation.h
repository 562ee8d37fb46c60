/* Copying the valid data out of a page-mapped die's victim. */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"

/* For a die that has just begun a victim with valid data, and knows its owners: decides where that goes. */
bool plan_moves(ftl *self, uint32_t die);
/* Reads as much of the victim as one program needs, and emits that program. */
bool move_one_batch(ftl *self, uint32_t die, flash_sink *sink);

/* The length of a die's `staged`. */
static inline size_t staging_words(const flash_layout *layout) {
    return (size_t)layout_slc_stream(layout) * (layout->units_per_batch.value + 1);
}
