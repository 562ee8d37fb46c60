/* Seeded factors with a log-normal spread and a mean of 1, for times that vary. */
#pragma once

#include "common/csrc/random.h"

enum { VARIATION_BITS = 12 };

typedef struct {
    double factors[1 << VARIATION_BITS];
} variation;

/* `fixed_share` of the time never varies, and `spread` is the standard deviation ÷ the mean of the rest. */
void variation_init(variation *self, double spread, double fixed_share);

static inline double variation_draw(const variation *self, random_stream *random) {
    return self->factors[random_bits(random) >> (64 - VARIATION_BITS)];
}
