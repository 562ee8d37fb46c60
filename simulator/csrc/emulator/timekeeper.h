/* When each reply should leave, so that it reaches its client as the model completes it, and how late it
 * left.
 */
#pragma once

#include "common/csrc/event_queue.h"
#include "simulator/csrc/emulator/timing.h"

/* Start from zeroed memory, and set `read_bytes`. */
typedef struct {
    uint32_t read_bytes;
    int64_t due_ns, leave_ns; /* 0 until it is scheduled */
    int64_t backing_wait_ns;
    live_receipt *receipt;
} timed_reply;

typedef struct {
    timing_settings settings;
    event_queue leaving; /* the scheduled replies, by `leave_ns` */
    uint32_t expected_read_bytes;
    timing_totals totals;
    histogram_bin lateness[HISTOGRAM_BINS];
} timekeeper;

/* How far ahead of the clock the model should run. */
int64_t timekeeper_ahead_ns(const timekeeper *self);
/* When the model or a reply next needs attention. */
int64_t timekeeper_deadline_ns(const timekeeper *self);
void timekeeper_expect_read(timekeeper *self, uint32_t size_bytes);

/* Takes over the completion's receipt. `awake_ns` is when the client was last awake, and is moved on. */
bool timekeeper_schedule(timekeeper *self, timed_reply *reply, const live_completion *done, int64_t *awake_ns,
                         error_report *error);
/* The next reply that should leave by then, or NULL. */
timed_reply *timekeeper_take_due(timekeeper *self, int64_t until_ns);
void timekeeper_note_backing_done(timed_reply *reply, int64_t now_ns);
/* Returns how late it is. The trace shows that, unless the caller takes it out of its clock. */
int64_t timekeeper_note_leaving(timekeeper *self, timed_reply *reply, int64_t now_ns, bool traces_lateness,
                                error_report *error);
/* For a reply whose lateness is not judged, or that will not be sent. */
void timekeeper_excuse(timekeeper *self, timed_reply *reply, error_report *error);

timing_totals timekeeper_totals(const timekeeper *self);
void timekeeper_free(timekeeper *self);
