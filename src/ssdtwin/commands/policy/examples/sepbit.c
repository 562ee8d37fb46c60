/*
 * SepBIT, from Wang, Li, Lee, Ouyang, Shi and Huang, "Separating Data via Block Invalidation Time Inference
 * for Write Amplification Reduction in Log-Structured Storage". The paper's block is a unit here, its segment
 * a block, and its class a stream.
 *
 * Collection costs nothing if the units of a block all go stale at about the same time. That time is unknown,
 * but under skewed writes it can be inferred:
 *
 *   - A write that replaces data which lived briefly will probably live briefly too.
 *   - A unit that is still valid when its block is collected will probably live the longer, the older it is.
 *
 * Time is counted in the units that the host has written. "Briefly" is measured against the mean time from
 * the opening of a block of short-lived data to its collection, so the thresholds follow the load.
 *
 *     ssdtwin replay TRACE --device D --set ftl.policy=sepbit.c
 */
#include "ssdtwin_policy.h"

#include <math.h>

/* The paper's classes 1 to 6. */
enum { SHORT_LIVED, LONG_LIVED, MOVED_SHORT_LIVED, MOVED_YOUNG, MOVED_OLDER, MOVED_OLDEST, STREAMS };
enum { WRITE_STREAMS = MOVED_SHORT_LIVED };

enum { BLOCKS_PER_ESTIMATE, YOUNG_LIFESPANS, OLDER_LIFESPANS };

typedef struct {
    double lifespan; /* the latest estimate of a short-lived block's */
    uint64_t summed_lifespans, collected_blocks;
} sepbit_state;

/* The clock after a unit's last write, or 0 if it has none. It wraps after 2^32 units: 16 TiB of 4 KiB. */
typedef uint32_t write_time;

static void start(const ssdtwin_context *self) {
    sepbit_state *state = self->state;
    state->lifespan = INFINITY;
}

/* Data that the policy has not seen written is older than any threshold. */
static double age_of(const ssdtwin_context *self, uint64_t unit) {
    write_time written_at = ((const write_time *)self->units)[unit];
    return written_at ? (double)(write_time)(self->clock - written_at) : INFINITY;
}

static uint32_t counted(const ssdtwin_context *self, uint32_t stream) {
    self->counters[stream]++;
    return stream;
}

static uint32_t place_write(const ssdtwin_context *self, const ssdtwin_write *write) {
    const sepbit_state *state = self->state;
    bool replaces_data = write->old_stream != SSDTWIN_NO_STREAM;
    double old_lifespan = replaces_data ? age_of(self, write->unit) : INFINITY;
    ((write_time *)self->units)[write->unit] = (write_time)(self->clock + 1);
    return counted(self, old_lifespan < state->lifespan ? SHORT_LIVED : LONG_LIVED);
}

static uint32_t place_move(const ssdtwin_context *self, const ssdtwin_move *move) {
    const sepbit_state *state = self->state;
    if (move->victim.stream == SHORT_LIVED)
        return counted(self, MOVED_SHORT_LIVED);
    double age = age_of(self, move->unit);
    if (age < self->parameters[YOUNG_LIFESPANS] * state->lifespan)
        return counted(self, MOVED_YOUNG);
    if (age < self->parameters[OLDER_LIFESPANS] * state->lifespan)
        return counted(self, MOVED_OLDER);
    return counted(self, MOVED_OLDEST);
}

/* Each block's record is the clock at its opening plus 1, or 0 if it was there from the start. */
static void on_open(const ssdtwin_context *self, const ssdtwin_block *block) {
    ((uint64_t *)self->blocks)[block->index] = self->clock + 1;
}

static void on_collect(const ssdtwin_context *self, const ssdtwin_block *victim) {
    sepbit_state *state = self->state;
    uint64_t opened_at = ((const uint64_t *)self->blocks)[victim->index];
    if (victim->stream != SHORT_LIVED || !opened_at)
        return;
    state->summed_lifespans += self->clock + 1 - opened_at;
    if ((double)++state->collected_blocks < self->parameters[BLOCKS_PER_ESTIMATE])
        return;
    *state = (sepbit_state){.lifespan = (double)state->summed_lifespans / (double)state->collected_blocks};
}

const ssdtwin_policy policy = {
    .version = 1,
    .promise = SSDTWIN_PROMISES_TO_SCALE,
    .parameters = {{.name = "blocks_per_estimate", .value = 16, .least = 1, .most = 1e6},
                   {.name = "young_lifespans", .value = 4, .least = 0.01, .most = 1e6},
                   {.name = "older_lifespans", .value = 16, .least = 0.01, .most = 1e6}},
    .counters = {"short_lived", "long_lived", "moved_short_lived", "moved_young", "moved_older",
                 "moved_oldest"},
    .state_bytes = sizeof(sepbit_state),
    .bytes_per_unit = sizeof(write_time),
    .bytes_per_block = sizeof(uint64_t),
    .start = start,
    .place_write = place_write,
    .write_streams = WRITE_STREAMS,
    .place_move = place_move,
    .move_streams = STREAMS - WRITE_STREAMS,
    .on_open = on_open,
    .on_collect = on_collect,
};
