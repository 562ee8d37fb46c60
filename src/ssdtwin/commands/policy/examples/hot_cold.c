/*
 * A policy that keeps hot data apart: a unit that is rewritten soon goes to blocks of its own, which then go
 * stale quickly. The header lists the other hooks: for moved data, dies, collection, victims and operations.
 *
 *     ssdtwin run ... --set ftl.policy=THIS_FILE.c --set policy.soon=0.05
 */
#include "ssdtwin_policy.h"

/* In the order of the table's parameters and counters. */
enum { SOON };
enum { HOT_WRITES, COLD_WRITES };

enum { COLD_STREAM, HOT_STREAM };

static uint32_t place_write(const ssdtwin_context *self, const ssdtwin_write *write) {
    uint32_t *written_at = self->units, now = (uint32_t)self->clock + 1;
    uint32_t before = written_at[write->unit];
    written_at[write->unit] = now;
    /* The threshold is a share of the drive, which is what lets this policy promise to scale. */
    bool is_hot = before && now - before < self->parameters[SOON] * (double)self->drive.units;
    self->counters[is_hot ? HOT_WRITES : COLD_WRITES]++;
    return is_hot ? HOT_STREAM : COLD_STREAM;
}

const ssdtwin_policy policy = {
    .version = 1,
    .promise = SSDTWIN_PROMISES_TO_SCALE,
    .parameters = {{.name = "soon", .value = 0.1, .least = 0, .most = 10}},
    .counters = {"hot_writes", "cold_writes"},
    .bytes_per_unit = sizeof(uint32_t),
    .place_write = place_write,
    .write_streams = 2,
};
