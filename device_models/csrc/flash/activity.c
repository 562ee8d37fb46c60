/*
 * Recording schedules no events, since those would change the order of others. A sample is taken when the
 * first turn (dies.h) after its time ends: until then, the totals have not changed.
 */
#include "device_models/csrc/flash/drive.h"

_Static_assert((int)TURN_READ == FLASH_READ && (int)TURN_PROGRAM == FLASH_PROGRAM &&
                   (int)TURN_ERASE == FLASH_ERASE,
               "a turn's action is its operation's");

static flash_totals totals_less(flash_totals a, flash_totals b) {
    return (flash_totals){a.host_bytes - b.host_bytes, a.programmed_bytes - b.programmed_bytes,
                          a.blocks_erased - b.blocks_erased, a.gc_ns - b.gc_ns};
}

static uint32_t die_count(const activity_recorder *activity) {
    return activity->dies->scheduler.ftl->layout.dies;
}

static flash_totals counted_totals(const activity_recorder *activity, int64_t time_ns) {
    const die_array *dies = activity->dies;
    const device_counters *counters = &dies->front->base.counters;
    flash_totals totals = {counters->host_bytes_settled, counters->bytes_programmed, counters->blocks_erased,
                           0};
    time_ns = MAX(time_ns, activity->resumed_ns);
    for (const flash_die *die = dies->each; die < dies->each + die_count(activity); die++)
        totals.gc_ns += die_gc_ns(die, MAX(time_ns, die->started_ns));
    return totals_less(totals, activity->uncounted);
}

static void take_samples(activity_recorder *activity, int64_t now_ns) {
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
        history->samples[history->count++] = counted_totals(activity, due_ns);
    activity->dies->turns.due_ns = activity->log ? 0 : due_ns;
}

static void log_turn(const activity_recorder *activity, const flash_die *die, int64_t now_ns) {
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
                                          .die = die->queue.die,
                                          .pages = (uint32_t)__builtin_popcount(op->plane_mask),
                                          .action = (uint8_t)op->action,
                                          .collecting = op->collecting,
                                          .slc = op->slc,
                                          .suspended = die->is_suspending};
    if (log->count == log->cut_count)
        log->end_ns = end_ns;
}

static void log_running_turns(const activity_recorder *activity, int64_t now_ns) {
    for (uint32_t die = 0; activity->log && die < die_count(activity); die++)
        if (activity->dies->each[die].running)
            log_turn(activity, &activity->dies->each[die], now_ns);
}

static void on_turn_end(void *context, const flash_die *die) {
    activity_recorder *activity = context;
    int64_t now_ns = activity->dies->front->base.now_ns;
    take_samples(activity, now_ns);
    if (activity->log)
        log_turn(activity, die, now_ns);
}

void activity_init(activity_recorder *activity, die_array *dies) {
    *activity = (activity_recorder){.dies = dies};
    dies->turns = (turn_listener){on_turn_end, activity, 0};
}

static activity_recorder *recorder_of(device *drive) {
    return &((flash_drive *)drive)->activity;
}

void flash_read_history(device *drive, int64_t now_ns, flash_history *history) {
    activity_recorder *activity = recorder_of(drive);
    take_samples(activity, now_ns);
    *history = activity->history;
    history->latest_ns = now_ns - activity->skipped_ns;
    history->latest = counted_totals(activity, now_ns);
}

void flash_begin_log(device *drive, turn_log *log, uint32_t member) {
    activity_recorder *activity = recorder_of(drive);
    activity->log = log;
    activity->member = member;
    activity->dies->turns.due_ns = 0;
}

int64_t flash_end_log(device *drive, int64_t now_ns) {
    activity_recorder *activity = recorder_of(drive);
    log_running_turns(activity, now_ns);
    activity->log = NULL;
    return now_ns - activity->skipped_ns;
}

void flash_pause_activity(device *drive, int64_t now_ns) {
    activity_recorder *activity = recorder_of(drive);
    take_samples(activity, now_ns);
    log_running_turns(activity, now_ns);
    activity->at_pause = counted_totals(activity, now_ns);
    activity->dies->turns.due_ns = NEVER_NS;
}

void flash_resume_activity(device *drive, int64_t now_ns, int64_t skipped_ns) {
    activity_recorder *activity = recorder_of(drive);
    activity->uncounted = (flash_totals){0};
    activity->uncounted = totals_less(counted_totals(activity, now_ns), activity->at_pause);
    activity->resumed_ns = now_ns;
    activity->skipped_ns = skipped_ns;
    activity->dies->turns.due_ns = 0;
}

void flash_restart_activity(device *drive, int64_t now_ns) {
    activity_init(recorder_of(drive), recorder_of(drive)->dies);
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
