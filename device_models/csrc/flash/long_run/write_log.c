#include "device_models/csrc/flash/long_run/write_log.h"

#include "common/csrc/fail.h"

#include <math.h>
#include <stdlib.h>

/* The log takes 16 MiB for a sample that covers the usual miniature's capacity, and at most 1 GiB. */
enum { MOST_SAMPLED_RUNS = 1 << 20, MOST_RUNS = 1 << 26 };
enum { DESIGN_SLOTS = 1 << 20, MOST_CACHE_CELLS = 1 << 20 };
#define WHOLE_SCALE (UINT64_C(1) << 32)

ftl_design long_run_design(const ftl *drive) {
    const flash_layout *layout = &drive->layout;
    /* Log blocks are few, so it matters exactly which blocks a load touches. */
    if (drive->config.mapping != MAPPING_PAGE)
        return (ftl_design){*layout, drive->config};
    /* It matters how many blocks a small hot set fills, so a die keeps its blocks if that can be afforded. */
    uint32_t fewest = fewest_representative_blocks(drive);
    ftl_design least = miniature_of(drive, fewest, 0);
    uint64_t fewest_slots = layout_slots(&least.layout);
    uint32_t blocks = (uint32_t)MAX((uint64_t)fewest * DESIGN_SLOTS / fewest_slots, fewest);
    return miniature_of(drive, blocks, DESIGN_SLOTS);
}

unit_sample sample_for(const flash_layout *drive, const flash_layout *design) {
    return (unit_sample){.scale = (uint64_t)(((uint128)layout_units(design) << 32) / layout_units(drive))};
}

/* In the scaled addresses, a stretch is 2^32 long and a unit `scale`. This is where the chosen one lies. */
static uint128 chosen_place(const unit_sample *sample, uint64_t stretch) {
    return ((uint128)stretch << 32) + ((mix_bits(stretch + 1) >> 32) * (WHOLE_SCALE - sample->scale) >> 32);
}

uint64_t sampled_unit(const unit_sample *sample, uint64_t unit) {
    return (uint64_t)((chosen_place(sample, unit) + sample->scale - 1) / sample->scale);
}

uint64_t sample_rank(const unit_sample *sample, uint64_t drive_unit) {
    uint128 place = (uint128)drive_unit * sample->scale;
    uint64_t stretch = (uint64_t)(place >> 32);
    return stretch + (place >= chosen_place(sample, stretch) + sample->scale);
}

bool sample_add(unit_sample *sample, unit_run run, error_report *error) {
    uint64_t first = sample_rank(sample, run.first_unit);
    uint64_t count = sample_rank(sample, run.first_unit + run.count) - first;
    if (!count)
        return true;
    unit_run *last = sample->count ? &sample->runs[sample->count - 1] : NULL;
    if (last && last->is_discard == run.is_discard && last->handle == run.handle &&
        last->first_unit + last->count == first) {
        last->count += count;
        return true;
    }
    if (!sample->runs || sample->count == sample->capacity) {
        unit_run *larger = enlarge(sample->runs, &sample->capacity, sizeof *larger, error);
        if (!larger)
            return false;
        sample->runs = larger;
    }
    sample->runs[sample->count++] = (unit_run){first, count, run.is_discard, run.handle};
    return true;
}

write_log *write_log_open(const ftl *drive, write_logging logging, uint64_t cache_units,
                          error_report *error) {
    write_log *log = allocate(1, sizeof *log, error);
    if (!log)
        return NULL;
    ftl_design design = long_run_design(drive);
    log->sample = sample_for(&drive->layout, logging == LOG_SAMPLE ? &design.layout : &drive->layout);
    /* A miniature that had to be larger than usual needs a longer sample. */
    double overlong =
        drive->config.mapping == MAPPING_PAGE
            ? fmin((double)layout_units(&design.layout) / DESIGN_SLOTS, (double)MOST_RUNS / MOST_SAMPLED_RUNS)
            : 1;
    log->most_runs = logging == LOG_SAMPLE && drive->policy.chosen.may_shrink
                         ? (size_t)(MOST_SAMPLED_RUNS * fmax(overlong, 1))
                         : MOST_RUNS;
    uint32_t cells = 1;
    while (cells < MIN(8 * cache_units, (uint64_t)MOST_CACHE_CELLS))
        cells *= 2;
    log->cache = allocate(cells, sizeof *log->cache, error);
    log->cache_mask = cells - 1;
    log->cache_units = (uint32_t)cache_units;
    write_log_restart(log, 0, 0, 0);
    return log;
}

void write_log_close(write_log *log) {
    if (log) {
        free(log->sample.runs);
        free(log->cache);
    }
    free(log);
}

void write_log_restart(write_log *log, int64_t now_ns, int64_t rested_ns, uint64_t padding_bytes) {
    log->sample.count = log->marks = 0;
    log->covered_units = log->host_bytes = log->host_units = log->table_units = log->full_cache_units = 0;
    log->lowest_unit = NO_UNIT;
    log->highest_unit = 0;
    log->units_per_mark = 1;
    log->began_ns = now_ns;
    log->rested_before_ns = rested_ns;
    log->padding_before_bytes = padding_bytes;
    log_emptied_cache(log);
}

/* A cache that is always full lets each unit out after as many others as it holds. */
static void pass_through_full_cache(write_log *log, const logged_write *write) {
    cached_unit *cell = log_cache_cell(log, write->unit);
    if (write->may_linger && cell->unit == write->unit &&
        log->cache_clock - cell->entered_at < log->cache_units)
        return;
    *cell = (cached_unit){write->unit, log->cache_clock++};
    log->full_cache_units++;
}

static void mark_rest(write_log *log, int64_t rested_ns) {
    log->rested_ns[log->marks++] = rested_ns - log->rested_before_ns;
    if (log->marks < REST_MARKS)
        return;
    log->marks /= 2;
    log->units_per_mark *= 2;
    for (size_t mark = 0; mark < log->marks; mark++)
        log->rested_ns[mark] = log->rested_ns[2 * mark + 1];
}

void log_write(write_log *log, const logged_write *write, error_report *error) {
    if (!write->host_bytes) {
        log->table_units += !write->is_absorbed;
        return;
    }
    log->host_bytes += write->host_bytes;
    log->lowest_unit = MIN(log->lowest_unit, write->unit);
    log->highest_unit = MAX(log->highest_unit, write->unit);
    pass_through_full_cache(log, write);
    log->host_units += !write->is_absorbed;
    if (write->is_absorbed || log->sample.count == log->most_runs)
        return;
    sample_add(&log->sample, (unit_run){write->unit, 1, false, write->handle}, error);
    if (!(++log->covered_units & (log->units_per_mark - 1)))
        mark_rest(log, write->rested_ns);
}

void log_discard(write_log *log, uint64_t first_unit, uint64_t end_unit, error_report *error) {
    if (log->sample.count < log->most_runs)
        sample_add(&log->sample, (unit_run){first_unit, end_unit - first_unit, true, 0}, error);
}
