/*
 * Recording needs no events of its own, which would change their order. The first turn to end after a sample
 * is due takes it, since no turn has ended in between.
 */
#include "device_models/csrc/flash/drive.h"

_Static_assert((int)TURN_READ == FLASH_READ && (int)TURN_PROGRAM == FLASH_PROGRAM &&
                   (int)TURN_ERASE == FLASH_ERASE,
               "a turn's action is its operation's");

static flash_totals totals_less(flash_totals a, flash_totals b) {
    return (flash_totals){a.host_bytes - b.host_bytes, a.programmed_bytes - b.programmed_bytes,
                          a.blocks_erased - b.blocks_erased, a.gc_ns - b.gc_ns};
}

static flash_totals counted_totals(flash_drive *self, int64_t time_ns) {
    const device_counters *counters = counters_of(self);
    flash_totals totals = {counters->host_bytes_settled, counters->bytes_programmed, counters->blocks_erased,
                           0};
    time_ns = MAX(time_ns, self->activity.resumed_ns);
    for (const flash_die *die = self->dies; die < self->dies + self->ftl->layout.dies; die++)
        totals.gc_ns += die_gc_ns(die, MAX(time_ns, die->started_ns));
    return totals_less(totals, self->activity.uncounted);
}

static void take_samples(flash_drive *self, int64_t now_ns) {
    activity_recorder *activity = &self->activity;
    flash_history *history = &activity->history;
    int64_t run_ns = now_ns - activity->skipped_ns;
    for (; run_ns >> history->shift >= HISTORY_SAMPLES; history->shift++) {
        history->count = (history->count + 1) / 2;
        for (size_t index = 0; index < history->count; index++)
            history->samples[index] = history->samples[2 * index];
    }
    /* The first stays zero. */
    history->count = MAX(history->count, 1);
    int64_t due_ns = 0;
    while ((due_ns = ((int64_t)history->count << history->shift) + activity->skipped_ns) <= now_ns)
        history->samples[history->count++] = counted_totals(self, due_ns);
    activity->due_ns = activity->log ? 0 : due_ns;
}

static void log_turn(const flash_drive *self, const flash_die *die, int64_t now_ns) {
    const activity_recorder *activity = &self->activity;
    turn_log *log = activity->log;
    int64_t start_ns = MAX(die->started_ns, activity->resumed_ns) - activity->skipped_ns;
    int64_t end_ns = MIN(now_ns - activity->skipped_ns, log->end_ns);
    start_ns = MAX(start_ns, log->start_ns);
    if (start_ns >= end_ns || log->count == log->capacity)
        return;
    const flash_op *op = die->running;
    log->turns[log->count++] = (die_turn){.start_ns = start_ns,
                                          .end_ns = end_ns,
                                          .member = activity->member,
                                          .die = die->index,
                                          .pages = (uint32_t)__builtin_popcount(op->plane_mask),
                                          .action = (uint8_t)op->action,
                                          .collecting = op->collecting,
                                          .slc = op->slc,
                                          .suspended = die->suspending};
    if (log->count == log->cut_count)
        log->end_ns = end_ns;
}

static void log_running_turns(const flash_drive *self, int64_t now_ns) {
    for (uint32_t die = 0; self->activity.log && die < self->ftl->layout.dies; die++)
        if (self->dies[die].running)
            log_turn(self, &self->dies[die], now_ns);
}

void record_turn_end(flash_drive *self, const flash_die *die) {
    take_samples(self, now_of(self));
    if (self->activity.log)
        log_turn(self, die, now_of(self));
}

void flash_read_history(device *drive, int64_t now_ns, flash_history *history) {
    flash_drive *self = (flash_drive *)drive;
    take_samples(self, now_ns);
    *history = self->activity.history;
    history->latest_ns = now_ns - self->activity.skipped_ns;
    history->latest = counted_totals(self, now_ns);
}

void flash_begin_log(device *drive, turn_log *log, uint32_t member) {
    activity_recorder *activity = &((flash_drive *)drive)->activity;
    activity->log = log;
    activity->member = member;
    activity->due_ns = 0;
}

int64_t flash_end_log(device *drive, int64_t now_ns) {
    flash_drive *self = (flash_drive *)drive;
    log_running_turns(self, now_ns);
    self->activity.log = NULL;
    return now_ns - self->activity.skipped_ns;
}

void flash_pause_activity(device *drive, int64_t now_ns) {
    flash_drive *self = (flash_drive *)drive;
    take_samples(self, now_ns);
    log_running_turns(self, now_ns);
    self->activity.at_pause = counted_totals(self, now_ns);
    self->activity.due_ns = NEVER_NS;
}

void flash_resume_activity(device *drive, int64_t now_ns, int64_t skipped_ns) {
    flash_drive *self = (flash_drive *)drive;
    activity_recorder *activity = &self->activity;
    activity->uncounted = (flash_totals){0};
    activity->uncounted = totals_less(counted_totals(self, now_ns), activity->at_pause);
    activity->resumed_ns = now_ns;
    activity->skipped_ns = skipped_ns;
    activity->due_ns = 0;
}

void flash_restart_activity(device *drive, int64_t now_ns) {
    ((flash_drive *)drive)->activity = (activity_recorder){0};
    flash_resume_activity(drive, now_ns, now_ns);
}

void flash_count_erases(const device *drive, uint32_t least, uint32_t width, uint64_t *bins) {
    const ftl *tables = ((const flash_drive *)drive)->ftl;
    for (uint32_t die = 0; die < tables->layout.dies; die++) {
        const uint32_t *erases = tables->dies[die].pool.erases;
        for (uint32_t block = 0; block < tables->layout.blocks_per_die; block++)
            bins[((erases ? erases[block] : 0) - least) / width] += tables->layout.pages_per_gang;
    }
}
