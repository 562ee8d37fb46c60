/*
 * What the dies did and when: running totals in fixed memory, and on request a log of every turn. Times in
 * these records are on the run's clock, which leaves out warm-ups; `now_ns` is always the drive's.
 */
#pragma once

#include "device_models/csrc/device.h"

enum { HISTORY_SAMPLES = 128 };

typedef struct {
    uint64_t host_bytes, programmed_bytes, blocks_erased;
    int64_t gc_ns; /* summed over the dies */
} flash_totals;

/* Sample i is as of i << shift nanoseconds. Every second one is dropped when time outruns them. */
typedef struct {
    uint32_t shift, count;
    flash_totals samples[HISTORY_SAMPLES];
    int64_t latest_ns;
    flash_totals latest;
} flash_history;

typedef enum { TURN_READ, TURN_PROGRAM, TURN_ERASE } turn_action;

/* An operation on a die, or the part of one between suspensions. It includes the transfer over the channel.
 */
typedef struct {
    int64_t start_ns, end_ns;
    uint32_t member, die, pages;
    uint8_t action;
    bool collecting, slc, suspended;
} die_turn;

/* The turns within a window, clipped to it. The drives of an array share one log. */
typedef struct {
    int64_t start_ns, end_ns;
    /* At `cut_count` turns the window ends early. Each die may then add one, for which there must be room. */
    size_t count, cut_count, capacity;
    die_turn *turns;
} turn_log;

void flash_read_history(device *drive, int64_t now_ns, flash_history *history);

/* The log must last until `flash_end_log`, which adds the turns that are still under way. */
void flash_begin_log(device *drive, turn_log *log, uint32_t member);
/* Returns the time on the run's clock. */
int64_t flash_end_log(device *drive, int64_t now_ns);

/* Nothing between these two is recorded. `skipped_ns` is how far the run's clock is then behind. */
void flash_pause_activity(device *drive, int64_t now_ns);
void flash_resume_activity(device *drive, int64_t now_ns, int64_t skipped_ns);
/* Forgets the history, and starts the run's clock from 0. */
void flash_restart_activity(device *drive, int64_t now_ns);

/* Adds each block to `bins[(its erases - least) / width]`. `flash_read_wear` gives their range. */
void flash_count_erases(const device *drive, uint32_t least, uint32_t width, uint64_t *bins);
