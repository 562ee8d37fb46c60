/* A random order of the numbers below `count`, which a Feistel network computes, so that it is not stored. */
#pragma once

#include "common/csrc/random.h"

enum { FEISTEL_ROUND_PAIRS = 2 };

typedef struct {
    uint64_t count, key;
    unsigned low_bits, high_bits;
} permutation;

static inline permutation permutation_of(uint64_t count) {
    unsigned bits = 64 - (unsigned)__builtin_clzll((count - 1) | 3);
    return (permutation){.count = count, .low_bits = bits / 2, .high_bits = bits - bits / 2};
}

/* The network permutes a power of two of numbers, so it is applied until the result is in range. */
static inline uint64_t permuted(const permutation *order, uint64_t number) {
    uint64_t low_mask = (UINT64_C(1) << order->low_bits) - 1,
             high_mask = (UINT64_C(1) << order->high_bits) - 1;
    do {
        uint64_t low = number & low_mask, high = number >> order->low_bits;
        for (uint64_t pair = 0; pair < FEISTEL_ROUND_PAIRS; pair++) {
            high ^= mix_bits(order->key + (pair << 41) + low) & high_mask;
            low ^= mix_bits(order->key + (pair << 41) + (UINT64_C(1) << 40) + high) & low_mask;
        }
        number = high << order->low_bits | low;
    } while (number >= order->count);
    return number;
}

/* Scatters ranks by Fibonacci hashing, as fio does. Some share a place. */
static inline uint64_t scattered(uint64_t rank, uint64_t places, uint64_t rotation) {
    return (rank * UINT64_C(0x9e3779b97f4a7c15) % places + rotation) % places;
}
