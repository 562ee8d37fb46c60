/* A histogram of any 63-bit values, in fixed memory. It is an array of HISTOGRAM_BINS bins. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Values are binned by their leading 9 bits, so a bin spans at most 0.4% of its values. */
enum { HISTOGRAM_BIN_BITS = 8, HISTOGRAM_BINS = 14336 };

typedef struct {
    uint64_t count;
    double sum;
} histogram_bin;

/* Counts a value, and returns the number of its bin. */
size_t histogram_add(histogram_bin *bins, uint64_t value);
/* Copies the bins that are not empty, in order, and returns how many there are. */
size_t histogram_used_bins(const histogram_bin *bins, histogram_bin *used, uint32_t *numbers);
