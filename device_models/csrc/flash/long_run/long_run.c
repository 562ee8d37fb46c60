/*
 * The write amplification that a load settles at.
 *
 * One run of a load on an aged drive mostly shows the ageing: it writes too little to change which blocks are
 * collected. So the load is replayed, untimed, on a miniature: a scaled-down copy of the drive
 * (ftl/miniature.h), with a sample of its addresses (write_log.h). What happens in front of the FTL is known
 * from the timed run: how much the cache absorbs, and how much is added as padding and for the map. The
 * miniature adds the collection.
 *
 * The cost is taken over the later half of the play. That lasts two overwrites of the flash, and doubles
 * while the cost is still changing. It does not wait for a slow drift, which chance makes much faster in
 * short blocks than in real ones.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/drive.h"
#include "device_models/csrc/flash/ftl/ageing.h"
#include "device_models/csrc/flash/long_run/player.h"

#include <math.h>

/* The play has settled when the cost of its later half is within this share of that of the quarter before. */
#define SETTLED_CHANGE 0.08
/* For `flash_settle`: a drive has settled when its cost stays this close to that of the long run. */
#define SETTLED_DISTANCE 0.05
#define NEARLY_ALL 0.98
/* The play stops doubling once it has programmed this many units. */
#define MOST_PROGRAMS 0x1p24
enum { STEPS_PER_WINDOW = 8, MOST_STEPS = 1024, LEAST_WINDOW_UNITS = 1 << 12, LOG_BLOCK_PROGRAMS = 1 << 17 };

/* In pages. `written` are those programmed for other reasons than collection. */
typedef struct {
    uint64_t written, programmed, slc;
} program_counts;

static program_counts counts_of(const player *play) {
    const device_counters *counters = &play->counters;
    return (program_counts){counters->pages_programmed - counters->gc_pages_programmed,
                            counters->pages_programmed, counters->slc_pages_programmed};
}

static double units_programmed(const player *play) {
    const flash_layout *layout = &play->target->layout;
    return (double)play->counters.pages_programmed * layout->page_bytes / layout->unit_bytes;
}

/* The counts after each step of `step_units`. */
typedef struct {
    program_counts after[MOST_STEPS + 1];
    uint32_t steps;
    double step_units, rate;
    write_accounts halfway, latest; /* after the last two counts of steps that were powers of two */
} play_history;

static double amplification_of(const program_counts *from, const program_counts *to) {
    return (double)(to->programmed - from->programmed) / fmax((double)(to->written - from->written), 1);
}

static double amplification_between(const play_history *history, uint32_t first, uint32_t last) {
    return amplification_of(&history->after[first], &history->after[last]);
}

static double final_amplification(const play_history *history) {
    return fmax(amplification_between(history, history->steps / 2, history->steps), 1);
}

/* The whole drive's time for each unit, with these shares of them read and programmed: the dies' or the
 * channels'. */
static double ns_per_unit(const flash_drive *drive, double read, double programmed) {
    const flash_layout *layout = &drive->ftl->layout;
    const timing_config *timing = &drive->dies.times.timing;
    int64_t mixed_ns = drive->front.base.now_ns < drive->dies.mixed_until_ns ? timing->mixed_program_ns : 0;
    double cells_ns = 0;
    for (uint32_t type = 0; type < drive->dies.times.page_types; type++)
        cells_ns +=
            read * (double)timing->read_ns[type] + programmed * (double)(timing->program_ns[type] + mixed_ns);
    double channel_ns =
        (read + programmed) * (layout->unit_bytes * drive->dies.channels[0].ns_per_byte +
                               (double)drive->dies.channel_command_ns / layout->units_per_batch.value);
    double die_ns =
        cells_ns / drive->dies.times.page_types * layout->pages_per_row / layout->units_per_batch.value +
        channel_ns + programmed * (double)timing->erase_ns / layout->slots_per_block.value;
    return fmax(fmax(die_ns / layout->dies, channel_ns / layout->channels.value), 1e-9);
}

/* The least time that one run of the load can take in the long run. */
static double least_ns_for(const flash_drive *drive, const load_summary *summary,
                           const play_history *history) {
    double amplification = final_amplification(history);
    return summary->flash_units * ns_per_unit(drive, amplification - 1, amplification);
}

static load_summary summary_of(const flash_drive *drive, const lasting_load *load) {
    const write_log *log = drive->log;
    double region_bytes = 0;
    for (const write_pattern *each = load->patterns; each < load->patterns + load->pattern_count; each++)
        region_bytes = fmax(region_bytes, (double)each->slots * (double)each->stride_bytes);
    uint64_t padding_bytes = drive->front.base.counters.padding_bytes - log->padding_before_bytes;
    double added_units = (double)log->table_units + (double)padding_bytes / drive->ftl->layout.unit_bytes +
                         (drive->map_cache ? map_cache_owed_write_backs(drive->map_cache, region_bytes) : 0);
    /* A pause after the last write recurs too, unless the log filled up before the end. */
    int64_t idle_ns = log->covered_units < log->host_units && log->marks
                          ? log->rested_ns[log->marks - 1]
                          : drive->front.rested_ns - log->rested_before_ns;
    bool rests = drive->dies.scheduler.has_idle_gc && idle_ns > 0;
    return (load_summary){(double)log->host_units, (double)log->host_units + added_units, rests ? log : NULL,
                          (double)idle_ns, 1 / ns_per_unit(drive, 1, 1)};
}

/*
 * In the end a load has rewritten all the data that it ever will, and the play is shorter than that. So moves
 * of such data are counted for the handle that is going to replace it.
 */
static bool find_heirs(const player *play) {
    ftl *target = play->target;
    uint64_t units = layout_units(&target->layout);
    target->heirs = allocate(units, sizeof *target->heirs, target->error);
    return target->heirs && play->source->name_heirs(play->source, target->heirs, units, target->error);
}

static bool start_player(player *self, const flash_drive *drive, const lasting_load *load,
                         load_summary summary, ftl *target, job_control *job) {
    const write_log *log = drive->log;
    /* A full log covers only the start of the load, and that is then what repeats. */
    double covered = load->pattern_count ? 1 : (double)log->covered_units / (double)log->host_units;
    summary.host_units *= covered;
    summary.flash_units *= covered;
    source_scale scale = {&drive->ftl->layout,        &target->layout,
                          summary.host_units,         drive->seed,
                          drive->ftl->config.streams, drive->ftl->config.reclaim_unit_dies};
    unit_source *source = load->pattern_count
                              ? pattern_source_open(load, log->host_bytes, &scale, target->error)
                              : logged_source_open(log, load->moves_on, &scale, target->error);
    return player_init(self, target, source, &summary, sample_rate(&scale), job);
}

/* Makes the miniature hold data at the same addresses as the drive. */
static bool copy_contents(const ftl *drive, player *play) {
    ftl *small = play->target;
    unit_sample sample = sample_for(&drive->layout, &small->layout);
    uint64_t units = layout_units(&drive->layout);
    bool started_alike = !small->layout.starting_units_per_die == !drive->layout.starting_units_per_die;
    for (uint64_t first = 0; first < units; first += SPAN_UNITS) {
        if (started_alike && !drive->map.spans[first >> SPAN_BITS])
            continue;
        uint64_t end = sample_rank(&sample, MIN(first + SPAN_UNITS, units));
        for (uint64_t unit = sample_rank(&sample, first); unit < end; unit++) {
            bool has_data = ftl_slot_of(drive, sampled_unit(&sample, unit)) != NO_SLOT;
            if (has_data != (ftl_slot_of(small, unit) != NO_SLOT) &&
                !(has_data ? player_place(play, unit) : ftl_discard(small, unit, unit + 1)))
                return false;
        }
    }
    return true;
}

/* A window is half the flash. Log-block FTLs settle quickly, so theirs need only cover many merges. */
static bool choose_window(player *play, double *window_units) {
    const ftl *target = play->target;
    double units = fmax((double)layout_slots(&target->layout) / 2, LEAST_WINDOW_UNITS);
    if (target->config.mapping != MAPPING_PAGE) {
        double enough_units = units_programmed(play) + LOG_BLOCK_PROGRAMS;
        while (units_programmed(play) < enough_units)
            if (!play_until(play, play->units + STEPS_PER_WINDOW))
                return false;
        units = (double)play->units;
    }
    double pass_units = player_pass_units(play);
    *window_units = play->source->has_phases ? ceil(units / pass_units) * pass_units : units;
    return true;
}

/* Static wear levelling begins to cost only once some blocks are far enough ahead. */
static bool awaits_levelling(const ftl *target) {
    wear_summary wear;
    ftl_read_wear(target, &wear);
    return target->config.wear_levelling == LEVELLING_STATIC &&
           wear.total_erases < 4 * wear.blocks * target->config.wear_gap;
}

static bool play_until_settled(player *play, play_history *history) {
    double window_units = 0;
    if (!choose_window(play, &window_units))
        return false;
    uint64_t began_at = play->units;
    history->step_units = window_units / STEPS_PER_WINDOW;
    history->after[0] = counts_of(play);
    history->rate = play->rate;
    history->steps = 0;
    history->halfway = history->latest = (write_accounts){0};
    for (uint32_t steps = 4 * STEPS_PER_WINDOW;; steps *= 2) {
        while (history->steps < steps) {
            job_set_progress(play->job, history->steps, steps);
            if (!play_until(play, began_at + (uint64_t)(++history->steps * history->step_units)))
                return false;
            history->after[history->steps] = counts_of(play);
            if (play->target->accounts && is_power_of_two(history->steps)) {
                history->halfway = history->latest;
                history->latest = *play->target->accounts;
            }
        }
        double change =
            final_amplification(history) / amplification_between(history, steps / 4, steps / 2) - 1;
        bool has_settled = fabs(change) < SETTLED_CHANGE && !awaits_levelling(play->target);
        if (has_settled || steps == MOST_STEPS || units_programmed(play) > MOST_PROGRAMS)
            return true;
    }
}

/* One uniform pattern over many blocks costs the same on a die with fewer, which is quicker to play. */
static ftl_design design_for(const ftl *drive, const lasting_load *load) {
    enum { MANY_BLOCKS = 32 };
    const flash_layout *layout = &drive->layout;
    ftl_design detailed = long_run_design(drive);
    if (load->pattern_count != 1 || layout_slots(&detailed.layout) == layout_slots(layout))
        return detailed;
    uint32_t blocks = fewest_representative_blocks(drive);
    double region_units =
        (double)load->patterns->slots * (double)load->patterns->stride_bytes / layout->unit_bytes;
    bool is_spread = region_units / (double)layout_units(layout) * blocks >= MANY_BLOCKS;
    return is_spread ? miniature_of(drive, blocks, 0) : detailed;
}

static void copy_namespaces(const flash_layout *drive, flash_layout *small) {
    unit_sample sample = sample_for(drive, small);
    small->namespace_count = drive->namespace_count;
    for (uint32_t each = 0; each < drive->namespace_count; each++)
        small->namespaces[each] = (unit_range){sample_rank(&sample, drive->namespaces[each].first_unit),
                                               sample_rank(&sample, drive->namespaces[each].end_unit)};
}

static bool play_in_miniature(const flash_drive *drive, const lasting_load *load, const load_summary *summary,
                              job_control *job, play_history *history, error_report *error) {
    ftl_design design = design_for(drive->ftl, load);
    if (drive->starts_aged && !design.layout.starting_units_per_die)
        design.layout.starting_units_per_die = design.layout.units_per_die;
    copy_namespaces(&drive->ftl->layout, &design.layout);
    flash_start start = {.seed = drive->seed,
                         .job = job,
                         .plugin = drive->ftl->policy.plugin,
                         .most_table_bytes = drive->ftl->most_table_bytes};
    ftl *small = ftl_open(&design.layout, &design.config, &start, error);
    player play = {0};
    /* It starts as the drive did: a load that fits in a rested drive's erased blocks reuses them for ever. */
    bool ok = small && (!drive->starts_aged || age_drive(small, &start, drive->starts_rested, NULL));
    if (ok && design.config.streams > 1) {
        ok = start_player(&play, drive, load, *summary, small, job) && find_heirs(&play);
        player_free(&play);
        play = (player){0};
    }
    ok = ok && start_player(&play, drive, load, *summary, small, job) && copy_contents(drive->ftl, &play) &&
         play_until_settled(&play, history);
    player_free(&play);
    ftl_close(small);
    return ok;
}

/*
 * A short run can be faster than the flash could keep up. In the long run such a load leaves no idle time,
 * and keeps the cache full, which then absorbs more.
 */
static bool find_long_run(const flash_drive *drive, const lasting_load *load, job_control *job,
                          load_summary *summary, play_history *history, error_report *error) {
    const write_log *log = drive->log;
    *summary = summary_of(drive, load);
    if (!play_in_miniature(drive, load, summary, job, history, error))
        return false;
    double needed_ns = least_ns_for(drive, summary, history);
    double kept_share = fmin((double)log->full_cache_units / summary->host_units, 1);
    if (needed_ns <= (double)(drive->front.base.now_ns - log->began_ns) ||
        (kept_share > NEARLY_ALL && !summary->rests))
        return true;
    summary->flash_units -= summary->host_units * (1 - kept_share);
    summary->host_units *= kept_share;
    summary->rests = NULL;
    return play_in_miniature(drive, load, summary, job, history, error);
}

static bool has_written(const flash_drive *drive) {
    return drive->log && drive->log->covered_units && drive->ftl->config.mapping != MAPPING_IN_PLACE;
}

static void subtract_accounts(write_account *accounts, const write_account *earlier, size_t count) {
    for (size_t each = 0; each < count; each++) {
        accounts[each].written_units -= earlier[each].written_units;
        accounts[each].moved_units -= earlier[each].moved_units;
    }
}

bool flash_long_run(const device *drive, const lasting_load *load, job_control *job, long_run_cost *cost,
                    error_report *error) {
    const flash_drive *self = (const flash_drive *)drive;
    load_summary summary;
    play_history history;
    *cost = (long_run_cost){0};
    if (!has_written(self))
        return true;
    if (!find_long_run(self, load, job, &summary, &history, error))
        return false;
    const program_counts *from = &history.after[history.steps / 2], *to = &history.after[history.steps];
    double slc_share = (double)(to->slc - from->slc) / fmax((double)(to->written - from->written), 1);
    double before_collection =
        summary.flash_units * self->ftl->layout.unit_bytes / (double)self->log->host_bytes;
    cost->write_amplification = before_collection * final_amplification(&history);
    cost->host_bytes = self->log->host_bytes;
    cost->accounts = history.latest;
    subtract_accounts(cost->accounts.handles, history.halfway.handles, MAX_HANDLES);
    subtract_accounts(&cost->accounts.starting_data, &history.halfway.starting_data, 1);
    subtract_accounts(cost->accounts.namespaces, history.halfway.namespaces, MAX_NAMESPACES);
    cost->least_ns_per_byte = least_ns_for(self, &summary, &history) / (double)cost->host_bytes;
    /* A page at one bit a cell takes the cells of a page of each type. */
    cost->wear_amplification =
        cost->write_amplification + before_collection * slc_share * (self->dies.times.page_types - 1);
    return true;
}

/* The units after which the cost stays near its final value, at the drive's scale. */
static double units_to_settle(const play_history *history) {
    enum { SMOOTHING_STEPS = 4 };
    uint32_t steps = history->steps / 2;
    while (steps > 1 && fabs(amplification_between(history, steps - 1, steps - 1 + SMOOTHING_STEPS) /
                                 final_amplification(history) -
                             1) < SETTLED_DISTANCE)
        steps--;
    return steps * history->step_units / history->rate;
}

/* Plays about so many more units, and ends where a pass of a load with phases does. */
static bool play_more(player *play, double units) {
    enum { PROGRESS_STEPS = 256 };
    uint64_t began_at = play->units;
    if (play->source->has_phases)
        units = ceil(units / player_pass_units(play)) * player_pass_units(play);
    for (uint32_t step = 1; step <= PROGRESS_STEPS; step++) {
        job_set_progress(play->job, step, PROGRESS_STEPS);
        if (!play_until(play, began_at + (uint64_t)(units * step / PROGRESS_STEPS)))
            return false;
    }
    return true;
}

/* Plays on the full-size drive until its cost is near the miniature's final one. Checks begin where the
 * miniature settled, and end where its play did.
 */
static bool play_until_near(player *play, const play_history *history) {
    double step_units = history->step_units / history->rate;
    bool ok = play_more(play, units_to_settle(history) - step_units), is_near = false;
    while (ok && !is_near && (double)play->units < history->steps * step_units) {
        program_counts before = counts_of(play);
        ok = play_more(play, step_units);
        program_counts after = counts_of(play);
        is_near =
            fabs(amplification_of(&before, &after) / final_amplification(history) - 1) < SETTLED_DISTANCE;
    }
    return ok;
}

bool flash_settle(device *drive, const device *trial, const lasting_load *load, job_control *job,
                  error_report *error) {
    const flash_drive *tried = (const flash_drive *)trial;
    ftl *tables = ((flash_drive *)drive)->ftl;
    load_summary summary;
    play_history history;
    if (!has_written(tried))
        return true;
    if (!find_long_run(tried, load, job, &summary, &history, error))
        return false;
    player play;
    bool ok = start_player(&play, tried, load, summary, tables, job) && play_until_near(&play, &history);
    player_free(&play);
    ftl_forget_wear(tables);
    ftl_forget_counts(tables);
    return ok || FAIL_FROM(error, &drive->error);
}

void flash_restart_log(device *drive) {
    flash_drive *self = (flash_drive *)drive;
    if (self->log)
        write_log_restart(self->log, drive->now_ns, self->front.rested_ns, drive->counters.padding_bytes);
}
