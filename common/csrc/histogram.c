#include "common/csrc/histogram.h"

_Static_assert(HISTOGRAM_BINS == (64 - HISTOGRAM_BIN_BITS) << HISTOGRAM_BIN_BITS, "bins for 63 bits");

size_t histogram_add(histogram_bin *bins, uint64_t value) {
    int dropped_bits = 63 - __builtin_clzll(value | 1U << HISTOGRAM_BIN_BITS) - HISTOGRAM_BIN_BITS;
    size_t number = ((size_t)dropped_bits << HISTOGRAM_BIN_BITS) + (value >> dropped_bits);
    bins[number].count++;
    bins[number].sum += (double)(int64_t)value;
    return number;
}

size_t histogram_used_bins(const histogram_bin *bins, histogram_bin *used, uint32_t *numbers) {
    size_t count = 0;
    for (uint32_t number = 0; number < HISTOGRAM_BINS; number++) {
        if (bins[number].count) {
            used[count] = bins[number];
            numbers[count++] = number;
        }
    }
    return count;
}
