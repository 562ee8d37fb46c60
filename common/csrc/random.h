/* Seeded random numbers: the SplitMix64 generator of Steele, Lea and Flood. */
#pragma once

#include "common/csrc/numbers.h"

typedef struct {
    uint64_t state;
} random_stream;

/* Each use of a seed has its own stream, so that adding one never shifts another. */
typedef enum {
    STREAM_AGEING = 1,
    STREAM_VICTIMS,
    STREAM_CELL_TIMES,
    STREAM_FIRMWARE,
    STREAM_LONG_RUN = 512,
    STREAM_SYNTHETIC_JOB = 1024
} stream_purpose;

static inline uint64_t mix_bits(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

static inline random_stream random_open(uint64_t seed, uint64_t purpose) {
    return (random_stream){mix_bits(mix_bits(seed) + purpose)};
}

static inline uint64_t random_bits(random_stream *stream) {
    stream->state += UINT64_C(0x9e3779b97f4a7c15);
    return mix_bits(stream->state);
}

static inline uint64_t random_below(random_stream *stream, uint64_t limit) {
    return (uint64_t)(((uint128)random_bits(stream) * limit) >> 64);
}

/* From 0 up to, but not including, 1. */
static inline double random_share(random_stream *stream) {
    return (double)(random_bits(stream) >> 11) * 0x1p-53;
}
