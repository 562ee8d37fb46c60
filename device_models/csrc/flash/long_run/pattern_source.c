/*
 * A generated load, drawn afresh from its patterns.
 *
 * In a miniature, regions shrink with the capacity, and a request shrinks to the share of a block that it
 * takes on one die. The writes that the cache absorbed are taken from the hottest patterns.
 */
#include "common/csrc/fail.h"
#include "common/csrc/permutation.h"
#include "device_models/csrc/flash/long_run/unit_source.h"

#include <math.h>
#include <stdlib.h>

enum { BISECTIONS = 48 };

/* A pattern in the target's units. The two ends are running totals over the parts. */
typedef struct {
    const write_pattern *pattern;
    double start, stride, run, units, region_units, draws_per_unit;
    double units_end, draws_end;
    uint64_t slots, first_rank, ranks, drawn;
    permutation order;
    size_t first_of_phase, last_of_phase;
} part;

typedef struct {
    unit_source base;
    random_stream random;
    uint64_t target_units;
    uint32_t handles;
    double position; /* in the pass, which discards also advance */
    size_t count;
    part parts[];
} pattern_source;

static const part *part_at(const part *first, const part *last, double total, bool by_draws) {
    while (first < last) {
        const part *middle = first + (last - first) / 2;
        if (total < (by_draws ? middle->draws_end : middle->units_end))
            last = middle;
        else
            first = middle + 1;
    }
    return first;
}

static part *choose_part(pattern_source *self) {
    const part *now = self->parts;
    if (self->base.has_phases) {
        double place =
            fmod(self->position + random_share(&self->random), self->parts[self->count - 1].units_end);
        now = part_at(self->parts, self->parts + self->count - 1, place, false);
    }
    const part *first = &self->parts[now->first_of_phase], *last = &self->parts[now->last_of_phase];
    double from = now->first_of_phase ? first[-1].draws_end : 0;
    double draw = from + random_share(&self->random) * (last->draws_end - from);
    return &self->parts[part_at(first, last, draw, true) - self->parts];
}

static uint64_t next_slot(part *chosen, random_stream *random) {
    address_order order = chosen->pattern->order;
    if (order == ORDER_UNIFORM)
        return random_below(random, chosen->slots);
    if (order == ORDER_SCATTERED)
        return scattered(chosen->first_rank + random_below(random, chosen->ranks), chosen->slots,
                         chosen->pattern->rotation);
    uint64_t turn = chosen->drawn++ % chosen->slots;
    if (order == ORDER_SEQUENTIAL)
        return turn;
    if (!turn)
        chosen->order.key = random_bits(random);
    return permuted(&chosen->order, turn);
}

static unit_run run_at(pattern_source *self, const part *chosen, uint64_t slot) {
    double start = chosen->start + (double)slot * chosen->stride;
    uint64_t first = (uint64_t)fmin(start, (double)self->target_units - 1);
    uint64_t end =
        (uint64_t)fmin(fmax(ceil(start + chosen->run), (double)first + 1), (double)self->target_units);
    const write_pattern *pattern = chosen->pattern;
    uint32_t handle =
        pattern->handles[pattern->handle_count > 1 ? random_below(&self->random, pattern->handle_count) : 0];
    return (unit_run){first, end - first, pattern->discards, handle < self->handles ? (uint8_t)handle : 0};
}

static unit_run next_drawn(unit_source *source) {
    pattern_source *self = (pattern_source *)source;
    part *chosen = choose_part(self);
    unit_run run = run_at(self, chosen, next_slot(chosen, &self->random));
    self->position += (double)run.count;
    return run;
}

/* Draws would miss most of a slow pattern's units. Where patterns overlap, each wins in proportion to its
 * heat. */
static bool name_drawn_heirs(unit_source *source, uint8_t *heirs, uint64_t units, error_report *error) {
    pattern_source *self = (pattern_source *)source;
    float *heats = allocate(units, sizeof *heats, error);
    if (!heats)
        return false;
    for (const part *each = self->parts; each < self->parts + self->count; each++) {
        bool is_scattered = each->pattern->order == ORDER_SCATTERED;
        uint64_t slots = is_scattered ? each->ranks : each->slots;
        float heat =
            each->pattern->discards ? 0 : (float)(each->units * each->draws_per_unit / (double)slots);
        for (uint64_t at = 0; heat > 0 && at < slots; at++) {
            uint64_t slot =
                is_scattered ? scattered(each->first_rank + at, each->slots, each->pattern->rotation) : at;
            unit_run run = run_at(self, each, slot);
            for (uint64_t unit = run.first_unit; unit < run.first_unit + run.count; unit++) {
                heats[unit] += heat;
                if (random_share(&self->random) * heats[unit] < heat)
                    heirs[unit] = (uint8_t)(run.handle + 1);
            }
        }
    }
    free(heats);
    return true;
}

static void close_drawn(unit_source *source) {
    free(source);
}

static double run_in_miniature(double run_units, const source_scale *scale) {
    const flash_layout *drive = scale->drive;
    /* A request is spread over the dies of a reclaim unit, of which the miniature has one, or else of a set.
     */
    double spread = scale->spanned_dies ? scale->spanned_dies : (double)drive->dies / drive->set_count;
    double on_a_die = fmax(run_units / spread, fmin(run_units, drive->units_per_batch.value));
    double in_a_block = on_a_die * scale->target->slots_per_block.value / drive->slots_per_block.value;
    return in_a_block < 1.5
               ? 1
               : round(in_a_block) *
                     (scale->spanned_dies ? 1 : round((double)scale->target->dies / drive->set_count));
}

static part part_of(const write_pattern *pattern, uint64_t host_bytes, const source_scale *scale) {
    double unit_bytes = scale->drive->unit_bytes, rate = sample_rate(scale);
    part added = {.pattern = pattern,
                  .start =
                      ((double)scale->drive->table_units + (double)pattern->start_bytes / unit_bytes) * rate,
                  .stride = (double)pattern->stride_bytes / unit_bytes,
                  .run = (double)pattern->run_bytes / unit_bytes,
                  .units = pattern->share * (double)host_bytes / unit_bytes * rate};
    double region_units = (double)pattern->slots * added.stride * rate;
    /* A short run costs a whole unit, and one that is out of line with the units costs a part more. */
    bool is_sequential = pattern->order == ORDER_SEQUENTIAL;
    uint64_t grain_bytes = pattern->start_bytes | pattern->stride_bytes | scale->drive->unit_bytes;
    double touched = added.run + 1 - (double)(grain_bytes & -grain_bytes) / unit_bytes;
    if (!is_sequential && !pattern->discards)
        added.units *= fmax(touched, 1) / added.run;
    if (is_sequential || rate < 1) {
        added.start = floor(added.start);
        added.stride = added.run = is_sequential ? 1 : run_in_miniature(added.run, scale);
        added.slots = (uint64_t)fmax(round(region_units / added.stride), 1);
        touched = added.run;
    } else {
        added.slots = pattern->slots;
    }
    double rank_factor = (double)added.slots / (double)pattern->slots;
    added.first_rank = (uint64_t)((double)pattern->first_rank * rank_factor);
    added.ranks = MAX((uint64_t)((double)pattern->end_rank * rank_factor) - added.first_rank, 1);
    added.order = permutation_of(added.slots);
    added.region_units =
        region_units * (double)(pattern->end_rank - pattern->first_rank) / (double)pattern->slots;
    added.draws_per_unit = 1 / fmax(touched, 1);
    return added;
}

static double units_up_to(const pattern_source *self, double most_heat) {
    double total = 0;
    for (size_t index = 0; index < self->count; index++) {
        const part *each = &self->parts[index];
        total += each->pattern->discards ? 0 : fmin(each->units, most_heat * each->region_units);
    }
    return total;
}

/* The most writes for each unit of a region that leaves `wanted` in all. */
static double most_heat_for(const pattern_source *self, double wanted) {
    double low = 0x1p-48, high = 0x1p48;
    for (int step = 0; step < BISECTIONS; step++) {
        double middle = sqrt(low * high);
        *(units_up_to(self, middle) > wanted ? &high : &low) = middle;
    }
    return high;
}

static void add_up(pattern_source *self, double most_heat) {
    double units = 0, draws = 0;
    for (size_t index = 0; index < self->count; index++) {
        part *each = &self->parts[index];
        if (!each->pattern->discards)
            each->units = fmin(each->units, most_heat * each->region_units);
        each->units_end = units += each->units;
        each->draws_end = draws += each->units * each->draws_per_unit;
        bool begins_phase = !index || each->pattern->phase != each[-1].pattern->phase;
        each->first_of_phase = begins_phase ? index : each[-1].first_of_phase;
        self->base.has_phases |= begins_phase && index;
    }
    for (size_t index = self->count; index--;) {
        part *each = &self->parts[index];
        bool ends_phase = index == self->count - 1 || each->pattern->phase != each[1].pattern->phase;
        each->last_of_phase = ends_phase ? index : each[1].last_of_phase;
    }
}

unit_source *pattern_source_open(const lasting_load *load, uint64_t host_bytes, const source_scale *scale,
                                 error_report *error) {
    pattern_source *self = allocate(1, sizeof *self + load->pattern_count * sizeof(part), error);
    if (!self)
        return NULL;
    self->base = (unit_source){.next = next_drawn, .close = close_drawn, .name_heirs = name_drawn_heirs};
    self->random = random_open(scale->seed, STREAM_LONG_RUN);
    self->target_units = layout_units(scale->target);
    self->handles = scale->handles;
    self->count = load->pattern_count;
    for (size_t index = 0; index < load->pattern_count; index++)
        self->parts[index] = part_of(&load->patterns[index], host_bytes, scale);
    double most_heat = most_heat_for(self, scale->host_units * sample_rate(scale));
    self->base.pass_units = units_up_to(self, most_heat);
    add_up(self, most_heat);
    return &self->base;
}
