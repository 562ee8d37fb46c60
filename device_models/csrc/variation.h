/* Seeded factors with a log-normal spread and a mean of 1, for times that vary. */
#pragma once

#include "common/csrc/random.h"

enum { VARIATION_BITS = 12 };

typedef struct {
    double factors[1 << VARIATION_BITS];
} variation;

/* `spread` is the standard deviation. */
void variation_init(variation *self, double spread);

static inline double variation_draw(const variation *self, random_stream *random) {
    return self->factors[random_bits(random) >> (64 - VARIATION_BITS)];
}
