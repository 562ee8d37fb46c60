/*
 * Padding and the map's own writes take room, and are stale long before their block is collected. So is a hot
 * unit that the sample missed. A filler stands for all of these: it writes the last unit once more, to the
 * same place and without asking the policy.
 *
 * The load's idle periods recur as in the timed run, and each allows as much idle GC as the dies could do in
 * it.
 */
#include "device_models/csrc/flash/long_run/player.h"

#include <math.h>

enum { RESTS_PER_BLOCK = 128, UNITS_BETWEEN_CHECKS = 4096 };
/* A count of sampled writes has a standard deviation of about its root. Up to this z-score is chance. */
enum { MAX_CHANCE_Z_SCORE = 3 };

bool player_init(player *self, ftl *target, unit_source *source, const load_summary *load, double rate,
                 job_control *job) {
    const flash_layout *layout = &target->layout;
    *self = (player){.sink = {.counters = &self->counters},
                     .target = target,
                     .job = job,
                     .source = source,
                     .load = *load,
                     .rate = rate};
    /* A miniature's batches are there to speed its moves up. They are far too large a part of a block for
     * writes. */
    if (!untimed_writer_init(&self->writer, target, rate < 1 ? 1 : layout->units_per_batch.value,
                             &self->sink) ||
        !source)
        return false;
    /* A sample that is short by no more than chance would make it has missed no hot unit. */
    double expected_units = load->host_units * rate;
    bool missed_some = expected_units - source->pass_units > MAX_CHANCE_Z_SCORE * sqrt(expected_units);
    double host_units = missed_some ? expected_units : source->pass_units;
    self->fillers_per_unit = host_units * load->flash_units / load->host_units / source->pass_units - 1;
    return true;
}

void player_free(player *self) {
    if (self->source)
        self->source->close(self->source);
    untimed_writer_free(&self->writer);
}

double player_pass_units(const player *self) {
    return self->source->pass_units * (1 + self->fillers_per_unit);
}

bool player_place(player *self, uint64_t unit) {
    return untimed_write(&self->writer, ftl_route(self->target, unit, 0), unit, 0);
}

/* The drive's total idle time after so many passes of the load. */
static double rested_ns_after(const load_summary *load, double passes) {
    const write_log *log = load->rests;
    double whole = floor(passes);
    uint32_t marks = (uint32_t)((passes - whole) * log->marks);
    return whole * load->idle_ns + (marks ? (double)log->rested_ns[marks - 1] : 0);
}

static bool rest(player *self) {
    const flash_layout *layout = &self->target->layout;
    double rested_ns =
        rested_ns_after(&self->load, (double)self->units / (self->load.flash_units * self->rate));
    self->moves_allowed += (rested_ns - self->rested_ns) * self->load.moves_per_ns * self->rate;
    self->rested_ns = rested_ns;
    for (bool has_work = true; has_work && self->moves_allowed > 0;) {
        has_work = false;
        for (uint32_t die = 0; die < layout->dies; die++) {
            room_status room = ftl_idle_gc_step(self->target, die, &self->sink);
            if (room == ROOM_FAILED)
                return false;
            has_work |= room == ROOM_COLLECTING;
            self->moves_allowed -= room == ROOM_COLLECTING ? layout->units_per_batch.value : 0;
        }
    }
    /* Time that was not needed cannot be saved for later. */
    self->moves_allowed = fmin(self->moves_allowed, 0);
    self->next_rest_at = self->units + MAX(layout->dies * layout->slots_per_block.value / RESTS_PER_BLOCK, 1);
    return true;
}

static unit_run take_run(player *self) {
    unit_run *place = &self->coming[self->runs_taken++ % COMING_RUNS], taken = *place;
    *place = self->source->next(self->source);
    unit_map_prefetch(&self->target->map, place->first_unit);
    const unit_run *nearer = &self->coming[(self->runs_taken + COMING_RUNS / 2) % COMING_RUNS];
    if (nearer->count)
        ftl_prefetch_rewrite(self->target, nearer->first_unit);
    return taken;
}

static bool play_one_unit(player *self) {
    unit_run *run = &self->run;
    if (self->fillers_owed >= 1) {
        self->fillers_owed--;
        return untimed_write(&self->writer, self->last_lane, run->first_unit - 1, run->handle + 1U);
    }
    while (!run->count || run->is_discard) {
        policy_on_discard(self->target, run->first_unit, run->first_unit + run->count);
        if (run->count && !ftl_discard(self->target, run->first_unit, run->first_unit + run->count))
            return false;
        *run = take_run(self);
    }
    run->count--;
    self->fillers_owed += self->fillers_per_unit;
    self->last_lane = ftl_route(self->target, run->first_unit, run->handle);
    return untimed_write(&self->writer, self->last_lane, run->first_unit++, run->handle + 1U);
}

bool play_until(player *self, uint64_t units) {
    for (; self->units < units; self->units++) {
        if (self->units % UNITS_BETWEEN_CHECKS == 0 && !job_continues(self->job, self->target->error))
            return false;
        if ((self->load.rests && self->units >= self->next_rest_at && !rest(self)) || !play_one_unit(self))
            return false;
    }
    return true;
}
