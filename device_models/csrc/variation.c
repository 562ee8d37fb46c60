#include "device_models/csrc/variation.h"

#include <math.h>
#include <stddef.h>

/* Newton's method on the normal distribution, which converges from any value between 0 and the answer. */
static double normal_quantile(double share, double value) {
    for (double step = 1; fabs(step) > 1e-6;) {
        step = (erfc(-value / M_SQRT2) / 2 - share) * sqrt(2 * M_PI) * exp(value * value / 2);
        value -= step;
    }
    return value;
}

/* The factors are evenly spaced quantiles, found from the middle outwards and scaled to a mean of exactly 1.
 */
void variation_init(variation *self, double spread, double fixed_share) {
    const size_t count = COUNT_OF(self->factors);
    double sigma = sqrt(log1p(spread * spread)), quantile = 0, sum = 0;
    for (size_t index = count / 2; index < count; index++) {
        quantile = normal_quantile(((double)index + 0.5) / (double)count, quantile);
        sum += self->factors[index] = exp(sigma * quantile);
        sum += self->factors[count - 1 - index] = 1 / self->factors[index];
    }
    for (size_t index = 0; index < count; index++)
        self->factors[index] = fixed_share + self->factors[index] * ((1 - fixed_share) * (double)count / sum);
}
