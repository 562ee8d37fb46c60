#include "simulator/csrc/emulator/timekeeper.h"

#include "common/csrc/clock.h"

enum { EXPECTED_READ_STEP_BYTES = 4096 };

static int64_t travel_ns(const timekeeper *self, uint32_t size_bytes) {
    return self->settings.round_trip_ns + nearest_ns(self->settings.reply_ns_per_byte * size_bytes);
}

static int64_t slow_wake_ns(const timekeeper *self, int64_t waited_ns) {
    int64_t span_ns = LONG_WAIT_NS - SHORT_WAIT_NS;
    return self->settings.slow_wake_ns * MIN(MAX(waited_ns - SHORT_WAIT_NS, 0), span_ns) / span_ns;
}

int64_t timekeeper_ahead_ns(const timekeeper *self) {
    return travel_ns(self, self->expected_read_bytes) + self->settings.slow_wake_ns;
}

int64_t timekeeper_deadline_ns(const timekeeper *self) {
    int64_t model_ns = live_drive_next_ns(self->settings.model, timekeeper_ahead_ns(self));
    return MIN(model_ns, event_queue_next_ns(&self->leaving));
}

/* Large replies must leave sooner, but running far ahead for them would hold up small reads among them. */
void timekeeper_expect_read(timekeeper *self, uint32_t size_bytes) {
    self->expected_read_bytes = MIN(size_bytes, 2 * self->expected_read_bytes + EXPECTED_READ_STEP_BYTES);
}

bool timekeeper_schedule(timekeeper *self, timed_reply *reply, const live_completion *done, int64_t *awake_ns,
                         error_report *error) {
    reply->receipt = done->receipt;
    reply->due_ns = done->due_ns;
    reply->leave_ns = done->due_ns - travel_ns(self, reply->read_bytes);
    reply->leave_ns -= slow_wake_ns(self, reply->leave_ns - *awake_ns);
    *awake_ns = MAX(*awake_ns, reply->leave_ns);
    return event_queue_push(&self->leaving, reply->leave_ns, 0, reply, error);
}

timed_reply *timekeeper_take_due(timekeeper *self, int64_t until_ns) {
    bool is_due = self->leaving.count && event_queue_next_ns(&self->leaving) <= until_ns;
    return is_due ? event_queue_pop(&self->leaving).subject : NULL;
}

void timekeeper_note_backing_done(timed_reply *reply, int64_t now_ns) {
    reply->backing_wait_ns = reply->leave_ns ? MAX(now_ns - reply->leave_ns, 0) : 0;
}

int64_t timekeeper_note_leaving(timekeeper *self, timed_reply *reply, int64_t now_ns, bool traces_lateness,
                                error_report *error) {
    if (!reply->leave_ns)
        return 0;
    int64_t late_ns = MAX(now_ns - reply->leave_ns, 0);
    histogram_add(self->lateness, (uint64_t)late_ns);
    self->totals.replies_timed++;
    self->totals.late_sum_ns += late_ns;
    self->totals.late_max_ns = MAX(self->totals.late_max_ns, late_ns);
    self->totals.backing_wait_sum_ns += MIN(reply->backing_wait_ns, late_ns);
    live_drive_trace_reply(self->settings.model, reply->receipt,
                           reply->due_ns + (traces_lateness ? late_ns : 0), error);
    reply->receipt = NULL;
    return late_ns;
}

void timekeeper_excuse(timekeeper *self, timed_reply *reply, error_report *error) {
    live_drive_trace_completion(self->settings.model, reply->receipt, reply->due_ns, error);
    reply->receipt = NULL;
    reply->leave_ns = 0;
}

timing_totals timekeeper_totals(const timekeeper *self) {
    timing_totals totals = self->totals;
    totals.time_ns = monotonic_ns();
    totals.model = live_drive_totals(self->settings.model);
    for (uint32_t at = 0; at < self->settings.flash_drive_count; at++) {
        device_counters counters;
        device_read_counters(self->settings.flash_drives[at], &counters);
        totals.flash_bytes_programmed += counters.bytes_programmed;
        totals.host_bytes_settled += counters.host_bytes_settled;
    }
    return totals;
}

void timekeeper_free(timekeeper *self) {
    event_queue_free(&self->leaving);
}
