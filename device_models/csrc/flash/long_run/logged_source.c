/*
 * The logged writes, again and again.
 *
 * A sample can hold too many writes: a full cache would have absorbed some, or chance picked a unit that
 * takes a large part of them. Either way the surplus belongs to the hottest units, so their writes are
 * thinned.
 *
 * From the second pass on, a discard matters only for the units that the load has written since. It is cut
 * down to those, or a load that discards a whole drive and writes little would spend all its time on empty
 * units.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/long_run/unit_source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BISECTIONS = 24 };

typedef struct {
    unit_source base;
    unit_sample first_pass, later_passes;
    const unit_sample *pass;
    size_t next_run;

    /* For a load that goes to new addresses in each pass (`moves_on`). */
    unit_map writes;
    uint64_t next_in_run, lowest_unit, span_units, shift;
    random_stream random;
} logged_source;

static unit_run next_logged(unit_source *source) {
    logged_source *self = (logged_source *)source;
    unit_run run = self->pass->runs[self->next_run];
    if (++self->next_run == self->pass->count) {
        self->next_run = 0;
        self->pass = self->later_passes.count ? &self->later_passes : self->pass;
    }
    return run;
}

static unit_run next_moving_on(unit_source *source) {
    logged_source *self = (logged_source *)source;
    unit_run run = self->pass->runs[self->next_run];
    if (!self->next_run && !self->next_in_run)
        self->shift = random_below(&self->random, self->span_units);
    if (run.is_discard)
        return next_logged(source);
    uint64_t unit = run.first_unit + self->next_in_run++;
    if (self->next_in_run == run.count) {
        self->next_in_run = 0;
        next_logged(source);
    }
    if (unit_map_get(&self->writes, unit) == 1)
        unit = self->lowest_unit + (unit - self->lowest_unit + self->shift) % self->span_units;
    return (unit_run){unit, 1, false, run.handle};
}

/* One pass shows all the addresses, unless the load moves on. */
static bool name_logged_heirs(unit_source *source, uint8_t *heirs, uint64_t units, error_report *error) {
    enum { OVERWRITES = 4 };
    (void)error;
    double enough_units =
        fmax(source->pass_units, source->next == next_moving_on ? OVERWRITES * (double)units : 0);
    for (uint64_t seen = 0; (double)seen < enough_units;) {
        unit_run run = source->next(source);
        if (!run.is_discard) {
            memset(heirs + run.first_unit, run.handle + 1, run.count);
            seen += run.count;
        }
    }
    return true;
}

static void close_logged(unit_source *source) {
    logged_source *self = (logged_source *)source;
    free(self->first_pass.runs);
    free(self->later_passes.runs);
    unit_map_free(&self->writes);
    free(self);
}

static double units_written(const unit_sample *sample) {
    double units = 0;
    for (const unit_run *run = sample->runs; run < sample->runs + sample->count; run++)
        units += run->is_discard ? 0 : (double)run->count;
    return units;
}

/* Fills `writes` with each unit's number of them. */
static bool count_writes(const unit_sample *sample, unit_map *writes, error_report *error) {
    for (const unit_run *run = sample->runs; run < sample->runs + sample->count; run++)
        for (uint64_t unit = run->first_unit; !run->is_discard && unit < run->first_unit + run->count; unit++)
            if (!unit_map_set(writes, unit, unit_map_get(writes, unit) + 1, error))
                return false;
    return true;
}

/* The most writes that a unit may keep, for the total to be `wanted`. Every unit keeps one. */
static double most_writes_for(const unit_map *writes, double wanted) {
    double low = 1, high = fmax(wanted, 1);
    for (int step = 0; step < BISECTIONS; step++) {
        double middle = sqrt(low * high), total = 0;
        size_t position = 0;
        for (map_cell cell; (cell = unit_map_next(writes, &position)).entry;)
            total += fmin((double)cell.entry, middle);
        *(total > wanted ? &high : &low) = middle;
    }
    return low;
}

static bool thin(logged_source *self, const source_scale *scale, double wanted, error_report *error) {
    unit_sample all = self->first_pass;
    self->first_pass = sample_for(scale->target, scale->target);
    unit_map writes = {0}, seen = {0};
    bool ok = unit_map_init(&writes, layout_units(scale->target), UINT32_MAX, error) &&
              unit_map_init(&seen, layout_units(scale->target), UINT32_MAX, error) &&
              count_writes(&all, &writes, error);
    double most = ok ? most_writes_for(&writes, wanted) : 0;
    for (const unit_run *run = all.runs; ok && run < all.runs + all.count; run++) {
        if (run->is_discard)
            ok = sample_add(&self->first_pass, *run, error);
        for (uint64_t unit = run->first_unit; ok && !run->is_discard && unit < run->first_unit + run->count;
             unit++) {
            uint64_t before = unit_map_get(&seen, unit);
            double kept_share = fmin(most / (double)unit_map_get(&writes, unit), 1);
            bool is_kept = ceil((double)(before + 1) * kept_share) > ceil((double)before * kept_share);
            ok = unit_map_set(&seen, unit, before + 1, error) &&
                 (!is_kept || sample_add(&self->first_pass, (unit_run){unit, 1, false, run->handle}, error));
        }
    }
    unit_map_free(&writes);
    unit_map_free(&seen);
    free(all.runs);
    return ok;
}

static bool take_sample(logged_source *self, const write_log *log, const source_scale *scale,
                        error_report *error) {
    /* The log is of the whole drive, or else at the target's scale already. */
    bool is_whole = log->sample.scale == sample_for(scale->drive, scale->drive).scale;
    self->first_pass = sample_for(is_whole ? scale->drive : scale->target, scale->target);
    for (size_t index = 0; index < log->sample.count; index++)
        if (!sample_add(&self->first_pass, log->sample.runs[index], error))
            return false;
    double wanted = scale->host_units * sample_rate(scale), written = units_written(&self->first_pass);
    if (written > wanted + 1)
        return thin(self, scale, wanted, error);
    /* The sample can miss a very small load altogether. */
    self->first_pass.scale = sample_for(scale->target, scale->target).scale;
    return written > 0 || sample_add(&self->first_pass, (unit_run){self->lowest_unit, 1, false, 0}, error);
}

enum { UNIT_HOLDS_DATA = 1, UNIT_IS_EMPTY = 2 };

/* With `kept`, adds to it the part of the discard that had an effect. */
static bool follow_discard(logged_source *self, unit_run run, unit_map *states, unit_sample *kept,
                           error_report *error) {
    for (uint64_t at = run.first_unit; at < run.first_unit + run.count; at++) {
        uint64_t unit = at;
        if (!states->spans[unit >> SPAN_BITS])
            at |= SPAN_UNITS - 1;
        if (unit_map_get(states, unit) != UNIT_HOLDS_DATA)
            continue;
        /* What a live program writes and then discards is a place that it reuses, so it does not move on. */
        bool is_reused = !kept && self->writes.spans;
        if (!unit_map_set(states, unit, UNIT_IS_EMPTY, error) ||
            (is_reused && !unit_map_set(&self->writes, unit, 2, error)) ||
            (kept && !sample_add(kept, (unit_run){unit, 1, true, 0}, error)))
            return false;
    }
    return true;
}

static bool follow_pass(logged_source *self, unit_map *states, unit_sample *kept, error_report *error) {
    const unit_sample *pass = &self->first_pass;
    for (const unit_run *run = pass->runs; run < pass->runs + pass->count; run++) {
        if (run->is_discard ? !follow_discard(self, *run, states, kept, error)
                            : kept && !sample_add(kept, *run, error))
            return false;
        for (uint64_t unit = run->first_unit; !run->is_discard && unit < run->first_unit + run->count; unit++)
            if (!unit_map_set(states, unit, UNIT_HOLDS_DATA, error))
                return false;
    }
    return true;
}

static bool cut_discards_down(logged_source *self, uint64_t units, error_report *error) {
    bool discards = false;
    for (size_t index = 0; index < self->first_pass.count; index++)
        discards |= self->first_pass.runs[index].is_discard;
    unit_map states = {0};
    self->later_passes.scale = self->first_pass.scale;
    bool ok = !discards || (unit_map_init(&states, units, UNIT_IS_EMPTY, error) &&
                            follow_pass(self, &states, NULL, error) &&
                            follow_pass(self, &states, &self->later_passes, error));
    unit_map_free(&states);
    return ok;
}

unit_source *logged_source_open(const write_log *log, bool moves_on, const source_scale *scale,
                                error_report *error) {
    logged_source *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    unit_sample places = sample_for(scale->drive, scale->target);
    uint64_t units = layout_units(scale->target),
             lowest = MIN(sample_rank(&places, log->lowest_unit), units - 1);
    *self =
        (logged_source){.base = {moves_on ? next_moving_on : next_logged, close_logged, name_logged_heirs,
                                 .has_phases = true},
                        .pass = &self->first_pass,
                        .lowest_unit = lowest,
                        .span_units = MAX(sample_rank(&places, log->highest_unit + 1), lowest + 1) - lowest,
                        .random = random_open(scale->seed, STREAM_LONG_RUN)};
    if (!take_sample(self, log, scale, error) ||
        (moves_on && !(unit_map_init(&self->writes, units, UINT32_MAX, error) &&
                       count_writes(&self->first_pass, &self->writes, error))) ||
        !cut_discards_down(self, units, error)) {
        close_logged(&self->base);
        return NULL;
    }
    self->base.pass_units = units_written(&self->first_pass);
    return &self->base;
}
