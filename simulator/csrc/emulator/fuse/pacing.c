/*
 * FUSE adds a round trip to every request, even to those that a real file system would answer from memory. So
 * the drive has a clock of its own, on which the program runs as it would without FUSE:
 *
 * - While a request that needs no drive is served, and nothing awaits the drive, the clock stands still.
 * - So it does while the kernel keeps a writer asleep at FUSE's own limit of dirty pages.
 * - If a request that is alone gets a late reply, the clock stands still for the lateness.
 * - While a sync that is alone waits, the clock makes up what it has lost since the last timed reply. A
 * sync's data must cross FUSE before the sync does, and a program that syncs often thus sees the drive's real
 * pace.
 *
 * When requests overlap, one thread's delay is not the others', so the clock runs on and the loss is only
 * estimated. A thread that is awake gets its reply sooner than the round trip allows for. So a request does
 * not start before the reply that it follows was due, and a program never outruns the drive.
 */
#include "common/csrc/clock.h"
#include "simulator/csrc/emulator/fuse/serving.h"

#include <errno.h>

enum { UNDISTURBED_WORK_NS = 20000 };

static live_drive *drive_of(const folder_server *server) {
    return server->settings.timing.model;
}

void note_folder_failure(folder_server *server, int failure) {
    if (!server->status.failed_requests++)
        server->status.backing_errno = failure;
}

static void note_timed_leaving(folder_server *server, exchange *self) {
    pace *time = &server->time;
    int64_t now_ns = monotonic_ns(), due_ns = self->timing.due_ns;
    if (server->is_stopping)
        timekeeper_excuse(&server->keeper, &self->timing, &server->error);
    int64_t late_ns = timekeeper_note_leaving(&server->keeper, &self->timing, now_ns - time->lag_ns,
                                              time->overlaps, &server->error);
    if (time->overlaps) {
        time->latency_ns += due_ns - self->arrival_ns;
    } else {
        time->lag_ns += late_ns;
        time->held_until_ns = due_ns + time->lag_ns;
    }
    thread_note_reply(&server->threads, self->operation.queue,
                      (sent_reply){due_ns, time->overlaps ? late_ns : 0});
    time->owed_ns = 0;
    time->last_due_ns = MAX(time->last_due_ns, due_ns);
    if (self->kind == EXCHANGE_SYNC && !--time->syncs)
        time->was_always_syncing = time->syncs_in_background = false;
    if (self->direct_target)
        self->direct_target->direct_write_ended_ns = due_ns + (time->overlaps ? late_ns : 0);
    if (--time->awaited)
        return;
    time->overlaps = false;
    if (!server->has_command_ended)
        server->status.waiting_ns += time->last_due_ns - time->waiting_since_ns;
}

static void reply_if_ready(folder_server *server, exchange *self) {
    if (self->awaits_time || self->awaits_data)
        return;
    if (self->is_timed)
        note_timed_leaving(server, self);
    if (self->direct_target)
        self->direct_target->direct_writes--;
    int failure = self->job.failure_errno;
    if (failure)
        note_folder_failure(server, failure);
    if (failure || self->kind == EXCHANGE_SYNC)
        libfuse.reply_err(self->request, failure);
    else if (self->kind == EXCHANGE_READ)
        libfuse.reply_buf(self->request, self->job.data, self->job.size_bytes);
    else
        libfuse.reply_write(self->request, self->operation.size_bytes);
    payload_give(&server->payloads, self->job.data, self->payload_bytes);
    slab_give(&server->exchanges, self);
}

/* The first timed one gets the completion's place in the trace. */
static void take_finished(folder_server *server, live_completion done) {
    for (fs_operation *operation; (operation = fifo_pop(&server->model.finished));) {
        exchange *self = (exchange *)operation;
        if (operation == &server->unmount)
            continue;
        if (self->is_timed) {
            timekeeper_schedule(&server->keeper, &self->timing, &done, &server->time.awake_ns,
                                &server->error);
            done.receipt = NULL;
        } else {
            self->awaits_time = false;
            reply_if_ready(server, self);
        }
    }
    live_drive_trace_completion(drive_of(server), done.receipt, done.due_ns, &server->error);
}

static void on_completion(folder_server *server, const live_completion *done) {
    fs_operation *operation = (fs_operation *)(uintptr_t)done->tag; // NOLINT(performance-no-int-to-ptr)
    /* Only reads and writes have a range. */
    if (server->time.syncs_in_background && !operation->size_bytes)
        live_drive_trace_in_background(done->receipt);
    server->model.out.now_ns = done->due_ns;
    file_system_complete(&server->model, operation);
    take_finished(server, *done);
}

/* The drive is first brought to the time of each request that the file system has for it. */
static void run_model(folder_server *server, int64_t now_ns, int64_t ahead_ns) {
    file_system *model = &server->model;
    while (server_is_well(server)) {
        const unsent_request *next = fifo_first(&model->out.unsent);
        bool ticks = !next && model->next_tick_ns <= now_ns;
        int64_t until_ns = next ? next->request.time_ns : MIN(model->next_tick_ns, now_ns);
        live_completion done;
        if (live_drive_advance(drive_of(server), until_ns, next || ticks ? 0 : ahead_ns, &done,
                               &server->error) == ADVANCE_COMPLETED) {
            on_completion(server, &done);
        } else if (next && server_is_well(server)) {
            live_drive_submit(drive_of(server), &next->request, (uintptr_t)next->operation, &server->error);
            slab_give(&model->out.records, fifo_pop(&model->out.unsent));
        } else if (ticks) {
            model->out.now_ns = until_ns;
            file_system_tick(model);
            take_finished(server, (live_completion){.due_ns = until_ns});
        } else {
            return;
        }
    }
}

static void bring_model_to(folder_server *server, int64_t arrival_ns) {
    run_model(server, arrival_ns, 0);
    server->arrival_ns = server->model.out.now_ns = arrival_ns;
}

static void release_due(folder_server *server, int64_t until_ns) {
    for (timed_reply *due; (due = timekeeper_take_due(&server->keeper, until_ns));) {
        exchange *self = (exchange *)((uint8_t *)due - offsetof(exchange, timing));
        self->awaits_time = false;
        server->time.overdue += self->awaits_data;
        reply_if_ready(server, self);
    }
}

static bool is_alone(const pace *time) {
    return time->awaited == 1 && !time->overlaps;
}

void pace_keep_time(folder_server *server, int64_t now_ns) {
    pace *time = &server->time;
    /* The clock will be set back to when that request was due. */
    if (is_alone(time) && time->overdue)
        return;
    if (server->has_command_ended && !time->awaited)
        return;
    for (;;) {
        run_model(server, now_ns - time->lag_ns, timekeeper_ahead_ns(&server->keeper));
        release_due(server, now_ns - time->lag_ns);
        if (!is_alone(time) || !time->is_syncing || time->overdue || !time->owed_ns ||
            !server_is_well(server))
            return;
        int64_t gap_ns = timekeeper_deadline_ns(&server->keeper) - (now_ns - time->lag_ns);
        int64_t skipped_ns = MIN(MAX(gap_ns, 1), time->owed_ns);
        time->owed_ns -= skipped_ns;
        time->lag_ns -= skipped_ns;
        time->held_until_ns = MIN(time->held_until_ns, now_ns);
    }
}

void pace_take_backing_jobs(folder_server *server) {
    fifo ended = backing_take_ended(server->disk);
    int64_t now_ns = monotonic_ns() - server->time.lag_ns;
    for (backing_job *job; (job = fifo_pop(&ended));) {
        exchange *self = (exchange *)((uint8_t *)job - offsetof(exchange, job));
        if (self->kind == EXCHANGE_CLOSE) {
            slab_give(&server->exchanges, self);
            continue;
        }
        timekeeper_note_backing_done(&self->timing, now_ns);
        server->time.overdue -= !self->awaits_time;
        self->awaits_data = false;
        reply_if_ready(server, self);
    }
}

/* A late reply has cost nothing if the next request still came by the time that it was due. */
static void follow_last_reply(folder_server *server, uint16_t queue) {
    sent_reply last;
    if (!thread_take_reply(&server->threads, queue, server->arrival_ns, &last))
        return;
    server->time.late_ns += MIN(last.late_ns, MAX(server->arrival_ns - last.due_ns, 0));
    if (last.due_ns > server->arrival_ns)
        bring_model_to(server, last.due_ns);
}

exchange *pace_begin_exchange(lf_request *request, exchange_kind kind, node *subject,
                              uint32_t payload_bytes) {
    folder_server *server = server_of(request);
    uint8_t *payload = payload_bytes ? payload_take(&server->payloads, payload_bytes, &server->error) : NULL;
    exchange *self = payload || !payload_bytes ? slab_take(&server->exchanges, &server->error) : NULL;
    if (!self) {
        payload_give(&server->payloads, payload, payload_bytes);
        libfuse.reply_err(request, ENOMEM);
        return NULL;
    }
    uint16_t queue = thread_queue(&server->threads, libfuse.req_ctx(request)->thread);
    follow_last_reply(server, queue);
    *self = (exchange){.operation = {.queue = queue, .file = subject->file},
                       .request = request,
                       .kind = kind,
                       .awaits_time = true,
                       .arrival_ns = server->arrival_ns,
                       .payload_bytes = payload_bytes,
                       .job = {.action = BACKING_NOTHING, .data = payload}};
    return self;
}

void pace_start_exchange(folder_server *server, exchange *self) {
    pace *time = &server->time;
    self->awaits_data = !backing_start(server->disk, &self->job);
    self->is_timed = self->awaits_data || !fs_operation_is_finished(&self->operation);
    if (!self->is_timed)
        return;
    server->holds_program = false;
    live_drive_trace_arrival(drive_of(server), self->arrival_ns);
    time->overlaps |= time->awaited > 0;
    time->is_syncing = self->kind == EXCHANGE_SYNC;
    time->syncs += time->is_syncing;
    time->awake_ns = MAX(time->awake_ns, self->arrival_ns);
    if (!time->awaited++)
        time->waiting_since_ns = MAX(self->arrival_ns, time->last_due_ns);
}

static int64_t on_drives_clock(const pace *time, int64_t time_ns) {
    return MAX(time_ns, time->held_until_ns) - time->lag_ns;
}

void pace_begin_command(folder_server *server, int64_t began_ns) {
    pace *time = &server->time;
    server->has_command_begun = true;
    server->status.held_ns = -time->lag_ns;
    time->owed_ns = 0;
    time->began_ns = server->model.out.now_ns = on_drives_clock(time, began_ns);
    file_system_mount(&server->model);
    run_model(server, time->began_ns, 0);
}

static void hold_clock(pace *time, int64_t from_ns, int64_t until_ns) {
    int64_t held_ns = MAX(until_ns - MAX(from_ns, time->held_until_ns), 0);
    time->lag_ns += held_ns;
    time->owed_ns += held_ns;
    time->held_until_ns = MAX(time->held_until_ns, until_ns);
}

void pace_note_arrival(folder_server *server, int64_t arrival_ns) {
    server->holds_program = true;
    bring_model_to(server, on_drives_clock(&server->time, arrival_ns));
}

void pace_note_handled(folder_server *server, int64_t arrival_ns) {
    pace *time = &server->time;
    take_finished(server, (live_completion){.due_ns = server->arrival_ns});
    if (!server->settings.shares_core)
        waker_follow(server->waker, server->program.thread);
    if (!server->holds_program || time->awaited)
        return;
    int64_t now_ns = monotonic_ns();
    server->status.untimed_requests++;
    server->status.untimed_work_ns += MIN(now_ns - arrival_ns, UNDISTURBED_WORK_NS);
    hold_clock(time, arrival_ns, now_ns + server->settings.quick_trip_ns);
}

/* In a closed loop, lateness slows a program by its share of each request's time. */
void pace_review(folder_server *server, int64_t span_ns) {
    pace *time = &server->time;
    double taken_ns = (double)(time->late_ns + time->latency_ns);
    if (taken_ns > 0 && !server->has_command_ended)
        server->status.crowded_ns += nearest_ns((double)time->late_ns * MIN((double)span_ns / taken_ns, 1));
    time->late_ns = time->latency_ns = 0;
    cpu_watch_sample(&server->program, span_ns);
    time->syncs_in_background = time->was_always_syncing && server->program.is_computing;
    time->was_always_syncing = time->syncs;
    if (server->cached_writers && !time->awaited && cpu_watch_is_throttled(&server->program)) {
        int64_t now_ns = monotonic_ns();
        hold_clock(time, now_ns - span_ns, now_ns);
    }
}

void pace_end_command(folder_server *server, int64_t ended_ns) {
    server->has_command_ended = true;
    server->status.held_ns += server->time.lag_ns;
    server->status.command_ns = on_drives_clock(&server->time, ended_ns) - server->time.began_ns;
    server->model.next_tick_ns = NEVER_NS;
}

void pace_finish(folder_server *server) {
    file_system *model = &server->model;
    server->is_stopping = true;
    int64_t end_ns = MAX(server->time.began_ns + server->status.command_ns, server->time.last_due_ns);
    run_model(server, end_ns, 0);
    model->out.now_ns = end_ns;
    server->status.unsynced_bytes = model->dirty_blocks * BLOCK_BYTES;
    file_system_unmount(model, &server->unmount);
    for (live_completion done; server_is_well(server);) {
        run_model(server, model->out.now_ns, 0);
        if (!live_drive_outstanding(drive_of(server)) ||
            !live_drive_skip_to_completion(drive_of(server), &done, &server->error))
            break;
        on_completion(server, &done);
    }
    release_due(server, NEVER_NS);
}
