/* A load as an endless series of runs of units, at the scale of the FTL that will take them. */
#pragma once

#include "device_models/csrc/flash/long_run/long_run.h"
#include "device_models/csrc/flash/long_run/write_log.h"

typedef struct unit_source unit_source;
struct unit_source {
    unit_run (*next)(unit_source *self);
    void (*close)(unit_source *self);
    /* Gives each of the target's `units` that the load will ever write the handle of such a write, plus 1. */
    bool (*name_heirs)(unit_source *self, uint8_t *heirs, uint64_t units, error_report *error);
    double pass_units; /* what it writes for one run of the load */
    bool has_phases;   /* only a whole pass is typical of it */
};

/* The two FTLs, and how many of the host's units reach the flash in one run of the load, at the drive's
 * scale. */
typedef struct {
    const flash_layout *drive, *target;
    double host_units;
    uint64_t seed;
    uint32_t handles, spanned_dies; /* the drive's ftl.streams and ftl.reclaim_unit_dies */
} source_scale;

unit_source *logged_source_open(const write_log *log, bool moves_on, const source_scale *scale,
                                error_report *error);
unit_source *pattern_source_open(const lasting_load *load, uint64_t host_bytes, const source_scale *scale,
                                 error_report *error);

static inline double sample_rate(const source_scale *scale) {
    return (double)layout_units(scale->target) / (double)layout_units(scale->drive);
}
