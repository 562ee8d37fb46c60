/*
 * What a load wrote and discarded, in order, as the FTL saw it: after the cache has absorbed what it can.
 *
 * Usually only a sample of the units is kept. The addresses are cut into as many equal stretches as the
 * miniature has units, and one unit at a random place in each stands for it. So the sample keeps the order of
 * the addresses, and a sampled unit keeps its whole history.
 */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"
#include "device_models/csrc/flash/ftl/miniature.h"

enum { REST_MARKS = 1024 };

typedef struct {
    uint64_t first_unit;
    uint64_t count : 48, is_discard : 1, handle : 8;
} unit_run;

/* `scale` is the sample's units for each of the drive's, times 2^32. */
typedef struct {
    uint64_t scale;
    unit_run *runs;
    size_t count, capacity;
} unit_sample;

typedef struct {
    uint64_t unit;
    uint32_t entered_at;
} cached_unit;

typedef struct {
    unit_sample sample;
    size_t most_runs; /* the runs and the rests cover the load only until there are this many */
    uint64_t covered_units;
    uint64_t lowest_unit, highest_unit;
    uint64_t host_bytes, host_units, table_units;

    /* The drive's total idle time, as each further `units_per_mark` were written. */
    int64_t rested_ns[REST_MARKS];
    uint32_t marks;
    uint64_t units_per_mark;

    /* The units that would have left the cache, had it always been as full as behind a busy flash. */
    uint64_t full_cache_units;
    cached_unit *cache;
    uint32_t cache_mask, cache_units, cache_clock;

    /* The drive's own totals when the log began. */
    int64_t began_ns, rested_before_ns;
    uint64_t padding_before_bytes;
} write_log;

/* A write of one unit. One of the map's table has no host bytes. */
typedef struct {
    uint64_t unit;
    uint32_t host_bytes;
    uint8_t handle;
    bool is_absorbed, may_linger;
    int64_t rested_ns;
} logged_write;

/* What stands for a drive in the long run: its miniature or, if it is small, the drive itself. */
ftl_design long_run_design(const ftl *drive);

unit_sample sample_for(const flash_layout *drive, const flash_layout *design);
/* The drive's unit that a unit of the sample stands for. The last may lie past the end. */
uint64_t sampled_unit(const unit_sample *sample, uint64_t unit);
/* The first unit of the sample that stands for this one of the drive's, or for a later one. */
uint64_t sample_rank(const unit_sample *sample, uint64_t drive_unit);
bool sample_add(unit_sample *sample, unit_run run, error_report *error);

write_log *write_log_open(const ftl *drive, write_logging logging, uint64_t cache_units, error_report *error);
void write_log_close(write_log *log);
void write_log_restart(write_log *log, int64_t now_ns, int64_t rested_ns, uint64_t padding_bytes);

void log_write(write_log *log, const logged_write *write, error_report *error);
void log_discard(write_log *log, uint64_t first_unit, uint64_t end_unit, error_report *error);

static inline cached_unit *log_cache_cell(const write_log *log, uint64_t unit) {
    return &log->cache[unit_map_hash(unit) & log->cache_mask];
}

static inline void log_emptied_cache(write_log *log) {
    log->cache_clock += log->cache_units;
}
