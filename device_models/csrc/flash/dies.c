/*
 * The dies at work. Each does one operation at a time, and stays busy until its transfer over the channel
 * ends, because the data sits in its register.
 */
#include "device_models/csrc/flash/drive.h"

void note_work_for(flash_drive *self, flash_die *die) {
    if (!die->awaiting_start && (!die->running || self->chip.suspension != SUSPEND_NONE)) {
        die->awaiting_start = true;
        fifo_push(&self->dies_to_start, die);
    }
}

static void observe_op(const flash_drive *self, note_kind kind, const flash_die *die, const flash_op *op) {
    OBSERVE(self->ftl->observer, .kind = kind, .action = op->action, .die = die->index,
            .plane_mask = op->plane_mask, .transfer_bytes = op->transfer_bytes, .page = op->page,
            .queued_ns = op->queued_ns);
}

/* If another die has the package, this one waits in line for it. */
static bool claim_package(flash_die *die) {
    package_lock *package = die->package;
    if (package->holder && package->holder != die) {
        die->awaiting_start = true;
        fifo_push(&package->waiting, die);
        return false;
    }
    package->holder = die;
    return true;
}

static void release_package(flash_drive *self, const flash_die *die) {
    if (!die->package || die->suspended)
        return;
    die->package->holder = fifo_pop(&die->package->waiting);
    if (die->package->holder)
        fifo_push(&self->dies_to_start, die->package->holder);
}

static void list_as_idle(flash_drive *self, flash_die *die) {
    if (self->dynamic && !die->listed_as_idle) {
        die->listed_as_idle = true;
        self->idle_ring[(self->first_idle + self->idle_count++) % self->ftl->layout.dies] = die->index;
    }
}

static void start_next_op(flash_drive *self, flash_die *die) {
    if (die->package && !claim_package(die))
        return;
    flash_op *op = die->running = choose_op(self, die);
    if (!op) {
        release_package(self, die);
        list_as_idle(self, die);
        return;
    }
    /* The die was free by now, unless the clock has been turned back. */
    int64_t now_ns = MAX(now_of(self), die->package ? die->package->free_ns : die->finish_ns);
    die->started_ns = die->cells_from_ns = now_ns;
    stopwatch_hold(&self->front.active, now_ns);
    if (UNLIKELY(op == die->suspended)) {
        die->suspended = NULL;
    } else {
        observe_op(self, NOTE_OP_BEGAN, die, op);
        op->remaining_ns = op->delay.cell_ns =
            cell_time_ns(&self->times, op->action, op->page, op->slc, op->transfer_bytes,
                         &counters_of(self)->read_retries);
        op->delay.gc_ns = die->gc_ns - op->gc_before_ns;
        if (op->action == FLASH_PROGRAM)
            die->cells_from_ns = wire_transfer(die->channel, now_ns, op->transfer_bytes);
        op->delay.channel_ns = die->cells_from_ns - now_ns;
    }
    die->finish_ns = die->cells_from_ns + op->remaining_ns;
    die->live_event = schedule(&self->front, die->finish_ns,
                               op->action == FLASH_READ ? EVENT_PAGE_SENSED : EVENT_DIE_FINISHED, die);
}

static void suspend_for_reads(flash_drive *self, flash_die *die) {
    flash_op *op = die->running;
    suspension_support needed = op->action == FLASH_ERASE ? SUSPEND_ERASE : SUSPEND_PROGRAM_AND_ERASE;
    int64_t stop_ns = MAX(now_of(self), die->cells_from_ns),
            stopped_ns = stop_ns + self->times.timing.suspend_ns;
    if (op->action == FLASH_READ || self->chip.suspension < needed || die->suspending ||
        stopped_ns >= die->finish_ns || op->suspensions == self->chip.max_suspensions ||
        !fifo_first(&die->reads) || first_read_must_wait(die))
        return;
    op->suspensions++;
    op->remaining_ns = die->finish_ns - stop_ns;
    die->suspending = true;
    die->live_event = schedule(&self->front, stopped_ns, EVENT_DIE_SUSPENDED, die);
}

static void start_noted_dies(flash_drive *self) {
    for (flash_die *die; (die = fifo_pop(&self->dies_to_start));) {
        die->awaiting_start = false;
        if (die->running)
            suspend_for_reads(self, die);
        else
            start_next_op(self, die);
    }
}

void start_dies(flash_drive *self) {
    start_noted_dies(self);
    for (uint32_t tries = self->idle_count; tries && lane_is_ready(self, self->buffer.lanes); tries--) {
        flash_die *die = &self->dies[self->idle_ring[self->first_idle]];
        self->first_idle = (self->first_idle + 1) % self->ftl->layout.dies;
        self->idle_count--;
        die->listed_as_idle = false;
        note_work_for(self, die);
        start_noted_dies(self);
    }
}

static flash_op *end_turn(flash_drive *self, flash_die *die) {
    if (UNLIKELY(now_of(self) >= self->activity.due_ns))
        record_turn_end(self, die);
    flash_op *op = die->running;
    int64_t spent_ns = now_of(self) - die->started_ns;
    die->running = NULL;
    *(die->package ? &die->package->free_ns : &die->finish_ns) = now_of(self);
    die->busy_ns += spent_ns;
    if (op->collecting) {
        die->gc_ns += spent_ns;
        self->front.work.gc_ns += (double)spent_ns;
    }
    if (op->collecting || op->action == FLASH_PROGRAM)
        self->front.work.total_ns += (double)spent_ns;
    stopwatch_release(&self->front.active, now_of(self));
    return op;
}

static void count_op(flash_drive *self, const flash_op *op) {
    device_counters *counters = counters_of(self);
    uint64_t pages = op->plane_mask == 1 ? 1 : (uint64_t)__builtin_popcount(op->plane_mask);
    if (op->action == FLASH_READ) {
        counters->pages_read += pages;
        counters->gc_pages_read += op->collecting ? pages : 0;
    } else if (op->action == FLASH_PROGRAM) {
        counters->pages_programmed += pages;
        counters->gc_pages_programmed += op->collecting ? pages : 0;
        counters->slc_pages_programmed += op->slc ? pages : 0;
        counters->bytes_programmed += pages * self->ftl->layout.page_bytes;
    } else {
        counters->blocks_erased += self->ftl->layout.pages_per_gang;
    }
}

static void extend_streak(const flash_drive *self, flash_die *die, flash_op *op) {
    if (op->wants.record && op->wants.record == die->streak_owner && op->arrival < die->streak_arrivals) {
        op->delay.cell_ns += die->streak.cell_ns;
        op->delay.channel_ns += die->streak.channel_ns;
    }
    die->streak = op->delay;
    die->streak_owner = op->wants.record;
    die->streak_arrivals = self->arrivals;
}

static void finish_op(flash_drive *self, flash_die *die) {
    flash_op *op = end_turn(self, die);
    observe_op(self, NOTE_OP_ENDED, die, op);
    count_op(self, op);
    release_package(self, die);
    note_work_for(self, die);
    if (!op->collecting) {
        extend_streak(self, die, op);
        if (op->action == FLASH_READ)
            deliver_part(self, op->wants, op->transfer_bytes, &op->delay);
        for (buffered_unit *entry; (entry = fifo_pop(&op->writes));)
            buffer_on_programmed(self, entry, die, op->delay);
    }
    slab_give(&self->ops, op);
}

void on_die_event(controller *front, const event *due) {
    flash_drive *self = (flash_drive *)front;
    flash_die *die = due->subject;
    if (UNLIKELY(event_number(due) != die->live_event))
        return;
    if (event_kind(due) == EVENT_PAGE_SENSED) {
        int64_t sent_ns = wire_transfer(die->channel, now_of(self), die->running->transfer_bytes);
        die->running->delay.channel_ns = sent_ns - now_of(self);
        die->live_event = schedule(front, sent_ns, EVENT_DIE_FINISHED, die);
        return;
    }
    if (event_kind(due) == EVENT_DIE_FINISHED) {
        finish_op(self, die);
    } else {
        die->suspended = end_turn(self, die);
        die->suspending = false;
        counters_of(self)->suspensions++;
        note_work_for(self, die);
    }
    start_dies(self);
}
