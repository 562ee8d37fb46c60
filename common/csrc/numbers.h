/* Small integer helpers, and the limits of time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NEVER_NS INT64_MAX
/* 146 years. Sums of a time and a few delays stay well inside 63 bits. */
#define MAX_TIME_NS (INT64_C(1) << 62)
#define NS_PER_S INT64_C(1000000000)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

__extension__ typedef unsigned __int128 uint128;
__extension__ typedef __int128 int128;

/* Without the empty statement, GCC finds that a function of prefetches does nothing, and drops its calls. */
static inline void prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

static inline bool is_power_of_two(uint64_t value) {
    return value && !(value & (value - 1));
}

static inline uint64_t divide_up(uint64_t value, uint64_t step) {
    return (value + step - 1) / step;
}

static inline uint64_t round_up(uint64_t value, uint64_t step) {
    return divide_up(value, step) * step;
}

static inline uint64_t greatest_common_divisor(uint64_t a, uint64_t b) {
    return b ? greatest_common_divisor(b, a % b) : a;
}

/* Division by a number fixed at start-up, as a multiplication: address decoding is mostly divisions. */
typedef struct {
    uint64_t reciprocal;
    uint32_t value;
} divisor;

typedef struct {
    uint32_t quotient, remainder;
} division;

static inline divisor divisor_of(uint32_t value) {
    return (divisor){UINT64_MAX / value, value};
}

static inline division divide(uint32_t number, divisor by) {
    /* Rounding the reciprocal down and the number up is exact for all 32-bit operands, 1 included. */
    uint32_t quotient = (uint32_t)(((uint128)by.reciprocal * ((uint64_t)number + 1)) >> 64);
    return (division){quotient, number - quotient * by.value};
}

typedef struct {
    uint64_t quotient;
    uint32_t remainder;
} long_division;

static inline long_division divide_long(uint64_t number, divisor by) {
    uint64_t quotient = UNLIKELY(number >> 32) ? number / by.value : divide((uint32_t)number, by).quotient;
    return (long_division){quotient, (uint32_t)(number - quotient * by.value)};
}

/* For times that are not negative. */
static inline int64_t nearest_ns(double time_ns) {
    return (int64_t)(time_ns + 0.5); // NOLINT(bugprone-incorrect-roundings)
}

/* Also compiles a function for AVX2, which is chosen at load time if the processor has it. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WITH_WIDE_VECTORS __attribute__((target_clones("default", "avx2")))
#else
#define WITH_WIDE_VECTORS
#endif
