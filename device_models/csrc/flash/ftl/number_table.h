/* An array of 32-bit numbers, or of 64-bit ones if it is wide. Only a drive with very many slots pays for
 * that. */
#pragma once

#include "common/csrc/numbers.h"

#include <stddef.h>

static inline size_t number_bytes(bool is_wide) {
    return is_wide ? sizeof(uint64_t) : sizeof(uint32_t);
}

static inline uint64_t number_at(const void *table, size_t index, bool is_wide) {
    return UNLIKELY(is_wide) ? ((const uint64_t *)table)[index] : ((const uint32_t *)table)[index];
}

static inline void set_number(void *table, size_t index, uint64_t number, bool is_wide) {
    if (UNLIKELY(is_wide))
        ((uint64_t *)table)[index] = number;
    else
        ((uint32_t *)table)[index] = (uint32_t)number;
}
