#include "workloads/csrc/tick_spreader.h"

#include <math.h>

static bool begin_tick(tick_spreader *self, trace_reader *lookahead, int64_t start_ns, error_report *error) {
    self->share_left = 1;
    self->width_ns = self->tick_ns;
    for (;; self->next++, self->requests_left++) {
        if (self->next == self->count) {
            self->next = 0;
            self->count = trace_read(lookahead, self->upcoming, NULL, LOOKAHEAD_REQUESTS, error);
            if (self->count <= 0)
                return self->count == 0;
        }
        int64_t step_ns = self->upcoming[self->next].time_ns - start_ns;
        if (step_ns > 0) {
            /* A tick that was rounded for printing is now a little shorter, and now a little longer. */
            self->width_ns = step_ns - self->tick_ns < self->tick_ns / 2 ? step_ns : self->tick_ns;
            return true;
        }
    }
}

bool spread_time(tick_spreader *self, trace_reader *lookahead, int64_t *time_ns, error_report *error) {
    if (!self->requests_left && !begin_tick(self, lookahead, *time_ns, error))
        return false;
    /* The readers disagree only if the file is being changed. */
    if (!self->requests_left)
        return true;
    /* A replay's clock starts with its first request. Any other is the least of the uniform times still to
     * come. */
    if (self->has_begun)
        self->share_left *= pow(1 - random_share(&self->random), 1 / (double)self->requests_left);
    self->has_begun = true;
    self->requests_left--;
    *time_ns += MIN((int64_t)((1 - self->share_left) * (double)self->width_ns), self->width_ns - 1);
    return true;
}
