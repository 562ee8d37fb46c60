#include "device_models/csrc/flash/dies.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/die_plans.h"

#include <stdlib.h>

/* The subject of the first two is a read, and that of the others a die. */
enum { EVENT_PAGE_SENSED = FIRST_MEDIUM_EVENT, EVENT_PAGE_SENT, EVENT_DIE_FINISHED, EVENT_DIE_SUSPENDED };

/* How long after the host's last read its load still counts as a mix. */
#define MIXED_FOR_NS INT64_C(250000000)

bool dies_init(die_array *dies, controller *front, ftl *tables, const flash_config *config, uint64_t seed) {
    error_report *error = &front->base.error;
    const flash_layout *layout = &tables->layout;
    uint32_t packages = config->geometry.channels * config->geometry.packages;
    *dies = (die_array){.front = front,
                        .each = allocate(layout->dies, sizeof *dies->each, error),
                        .channels = allocate(layout->channels.value, sizeof *dies->channels, error),
                        .packages = allocate(packages, sizeof *dies->packages, error),
                        .idle_ring = allocate(layout->dies, sizeof *dies->idle_ring, error),
                        .first_shared_lane = ftl_first_shared_lane(tables),
                        .chip = config->flash,
                        .channel_command_ns = config->channel.command_ns};
    if (!dies->each || !dies->channels || !dies->packages || !dies->idle_ring ||
        !die_scheduler_init(&dies->scheduler, front, tables, config))
        return false;
    cell_times_init(&dies->times, config, layout, seed);
    for (uint32_t channel = 0; channel < layout->channels.value; channel++)
        dies->channels[channel] = wire_of(config->channel.bytes_per_s);
    bool is_dynamic = dies->scheduler.has_dynamic_placement;
    for (uint32_t die = 0; die < layout->dies; die++) {
        dies->each[die] =
            (flash_die){.channel = &dies->channels[divide(die, layout->channels).remainder],
                        .package = config->flash.interleave ? NULL : &dies->packages[die % packages],
                        .is_listed_as_idle = is_dynamic};
        die_queue_init(&dies->each[die].queue, &dies->scheduler, die);
        dies->idle_ring[die] = die;
    }
    dies->idle_count = is_dynamic ? layout->dies : 0;
    return true;
}

void dies_free(die_array *dies) {
    die_scheduler_free(&dies->scheduler);
    free(dies->each);
    free(dies->channels);
    free(dies->packages);
    free(dies->idle_ring);
}

static const flash_layout *layout_of(const die_array *dies) {
    return &dies->scheduler.ftl->layout;
}

/* Has a die look at its queue at the next `dies_start`. A busy one does so only to let a read in. */
static void wake(die_array *dies, flash_die *die) {
    if (!die->awaits_start && (!die->running || die->read_planes || dies->chip.suspension != SUSPEND_NONE)) {
        die->awaits_start = true;
        fifo_push(&dies->to_start, die);
    }
}

void dies_queue_read(die_array *dies, uint64_t slot, uint32_t byte_in_unit, uint32_t size_bytes,
                     reader wants) {
    const flash_layout *layout = layout_of(dies);
    flash_die *die = &dies->each[layout_die_of_slot(layout, slot)];
    flash_op *op = die_queue_add_read(&dies->scheduler, &die->queue,
                                      layout_page_of(layout, slot, byte_in_unit), size_bytes, wants);
    if (!op)
        return;
    if (UNLIKELY(dies->scheduler.ranks_reads))
        op->rank = reader_rank(wants, dies->front);
    if (wants.client->is_host)
        dies->mixed_until_ns = op->queued_ns + MIXED_FOR_NS;
    op->gc_before_ns = die_gc_ns(die, op->queued_ns);
    wake(dies, die);
    reader_expect_part(wants);
}

/* NULL for a lane that dies share. */
static flash_die *die_of_lane(const die_array *dies, uint32_t lane) {
    uint32_t streams = layout_of(dies)->write_streams;
    return lane < dies->first_shared_lane ? &dies->each[streams > 1 ? lane / streams : lane] : NULL;
}

void dies_queue_write(die_array *dies, unit_write *write, bool is_urgent) {
    die_scheduler *scheduler = &dies->scheduler;
    if (write->lane == NO_LANE)
        write->lane = ftl_route(scheduler->ftl, write->unit, write->handle);
    ftl_join_lane(scheduler->ftl, write->lane);
    flash_die *die = die_of_lane(dies, write->lane);
    write_lane *lane = &scheduler->lanes.each[write->lane];
    write->arrival = scheduler->arrivals++;
    write->queued_ns = dies->front->base.now_ns;
    write->gc_before_ns = die ? die_gc_ns(die, write->queued_ns) : 0;
    lane_push(&scheduler->lanes, lane, write, is_urgent);
    if (die && lane_is_ready(&scheduler->lanes, lane))
        wake(dies, die);
}

void dies_drain_lane(die_array *dies, uint32_t lane) {
    write_lanes *lanes = &dies->scheduler.lanes;
    lane_make_urgent(lanes, &lanes->each[lane]);
    if (lanes->each[lane].count && lane < dies->first_shared_lane)
        wake(dies, die_of_lane(dies, lane));
}

void dies_wake_for_idle_gc(die_array *dies) {
    for (uint32_t die = 0; dies->scheduler.has_idle_gc && die < layout_of(dies)->dies; die++)
        wake(dies, &dies->each[die]);
}

static void observe_op(const die_array *dies, note_kind kind, const flash_die *die, const flash_op *op) {
    OBSERVE(dies->scheduler.ftl->observer, .kind = kind, .action = op->action, .die = die->queue.die,
            .plane_mask = op->plane_mask, .transfer_bytes = op->transfer_bytes, .page = op->page,
            .queued_ns = op->queued_ns);
}

/* If another die has the package, this one waits in line for it. */
static bool claim_package(flash_die *die) {
    package_lock *package = die->package;
    if (package->holder && package->holder != die) {
        die->awaits_start = true;
        fifo_push(&package->waiting, die);
        return false;
    }
    package->holder = die;
    return true;
}

static void release_package(die_array *dies, const flash_die *die) {
    if (!die->package || die->suspended)
        return;
    die->package->holder = fifo_pop(&die->package->waiting);
    if (die->package->holder)
        fifo_push(&dies->to_start, die->package->holder);
}

static void list_as_idle(die_array *dies, flash_die *die) {
    if (dies->scheduler.has_dynamic_placement && !die->is_listed_as_idle) {
        die->is_listed_as_idle = true;
        dies->idle_ring[(dies->first_idle + dies->idle_count++) % layout_of(dies)->dies] = die->queue.die;
    }
}

static int64_t cross_channel(const die_array *dies, const flash_die *die, const flash_op *op,
                             int64_t now_ns) {
    return wire_book(die->channel, now_ns,
                     dies->channel_command_ns + nearest_ns(op->transfer_bytes * die->channel->ns_per_byte));
}

static void begin_op(die_array *dies, const flash_die *die, flash_op *op) {
    observe_op(dies, NOTE_OP_BEGAN, die, op);
    op->remaining_ns = op->delay.cell_ns =
        cell_time_ns(&dies->times, op->action, op->page, op->slc, op->transfer_bytes,
                     &dies->front->base.counters.read_retries);
    if (UNLIKELY(op->folding))
        op->remaining_ns = op->delay.cell_ns = op->remaining_ns + dies->times.slc.fold_ns;
    if (op->action == FLASH_PROGRAM && dies->front->base.now_ns < dies->mixed_until_ns)
        op->remaining_ns = op->delay.cell_ns = op->remaining_ns + dies->times.timing.mixed_program_ns;
    op->delay.gc_ns = die->gc_ns - op->gc_before_ns;
}

static void start_reads_beside(die_array *dies, flash_die *die) {
    int64_t now_ns = MAX(dies->front->base.now_ns, die->cells_from_ns);
    for (flash_op *read;
         (read = die_queue_next_beside(&dies->scheduler, &die->queue, die->suspended, die->read_planes));) {
        die->read_planes |= read->plane_mask;
        fifo_push(&die->beside, read);
        begin_op(dies, die, read);
        schedule(dies->front, now_ns + read->remaining_ns, EVENT_PAGE_SENSED, read);
    }
}

static void start_next_op(die_array *dies, flash_die *die) {
    if (die->package && !claim_package(die))
        return;
    controller *front = dies->front;
    flash_op *op = die->running = die_queue_next(&dies->scheduler, &die->queue, die->suspended);
    if (!op) {
        release_package(dies, die);
        list_as_idle(dies, die);
        return;
    }
    /* After `device_turn_back`, the die may have become free later than the present time. */
    int64_t now_ns = MAX(front->base.now_ns, die->package ? die->package->free_ns : die->finish_ns);
    die->started_ns = die->cells_from_ns = now_ns;
    stopwatch_hold(&front->active, now_ns);
    if (UNLIKELY(op == die->suspended)) {
        die->suspended = NULL;
    } else {
        begin_op(dies, die, op);
        if (op->action == FLASH_PROGRAM)
            die->cells_from_ns = cross_channel(dies, die, op, now_ns);
        op->delay.channel_ns = die->cells_from_ns - now_ns;
    }
    die->finish_ns = die->cells_from_ns + op->remaining_ns;
    if (op->action != FLASH_READ) {
        die->live_event = schedule(front, die->finish_ns, EVENT_DIE_FINISHED, die);
        return;
    }
    schedule(front, die->finish_ns, EVENT_PAGE_SENSED, op);
    if (dies->chip.independent_planes && op->wants.client) {
        die->read_planes = op->plane_mask;
        start_reads_beside(dies, die);
    }
}

static void suspend_for_reads(die_array *dies, flash_die *die) {
    flash_op *op = die->running;
    suspension_support needed = op->action == FLASH_ERASE ? SUSPEND_ERASE : SUSPEND_PROGRAM_AND_ERASE;
    if (op->action == FLASH_READ || dies->chip.suspension < needed || die->is_suspending ||
        op->suspensions == dies->chip.max_suspensions || !die_queue_has_ready_read(&die->queue, op))
        return;
    int64_t stop_ns = MAX(dies->front->base.now_ns, die->cells_from_ns) + cell_times_to_stop_ns(&dies->times),
            stopped_ns = stop_ns + dies->times.timing.suspend_ns;
    if (stopped_ns >= die->finish_ns) {
        /* It runs to its end, and later reads must not draw another chance. */
        op->suspensions = dies->chip.max_suspensions;
        return;
    }
    op->suspensions++;
    op->remaining_ns = die->finish_ns - stop_ns + dies->times.timing.resume_ns;
    die->is_suspending = true;
    die->live_event = schedule(dies->front, stopped_ns, EVENT_DIE_SUSPENDED, die);
}

static void start_woken_dies(die_array *dies) {
    for (flash_die *die; (die = fifo_pop(&dies->to_start));) {
        die->awaits_start = false;
        if (die->read_planes)
            start_reads_beside(dies, die);
        else if (die->running)
            suspend_for_reads(dies, die);
        else
            start_next_op(dies, die);
    }
}

static bool has_shared_writes(const die_array *dies) {
    const write_lanes *lanes = &dies->scheduler.lanes;
    for (uint32_t lane = dies->first_shared_lane; lane < lanes->count; lane++)
        if (lane_is_ready(lanes, &lanes->each[lane]))
            return true;
    return false;
}

/* Under dynamic placement, the die that has been idle longest is offered the writes first. */
__attribute__((noinline)) static void offer_writes(die_array *dies) {
    for (uint32_t tries = dies->idle_count;
         tries && has_shared_writes(dies) && !ftl_holds_writes(dies->scheduler.ftl); tries--) {
        flash_die *die = &dies->each[dies->idle_ring[dies->first_idle]];
        dies->first_idle = dies->first_idle + 1 < layout_of(dies)->dies ? dies->first_idle + 1 : 0;
        dies->idle_count--;
        die->is_listed_as_idle = false;
        wake(dies, die);
        start_woken_dies(dies);
    }
}

void dies_start(die_array *dies) {
    const ftl *tables = dies->scheduler.ftl;
    for (;;) {
        start_woken_dies(dies);
        if (dies->idle_count)
            offer_writes(dies);
        if (!UNLIKELY(tables->turns_of_burst != dies->turns_of_burst))
            return;
        /* A burst of collection has begun or let the writes go, and either way every die has work. */
        dies->turns_of_burst = tables->turns_of_burst;
        for (uint32_t die = 0; die < tables->layout.dies; die++)
            wake(dies, &dies->each[die]);
    }
}

static flash_op *end_turn(die_array *dies, flash_die *die) {
    controller *front = dies->front;
    int64_t now_ns = front->base.now_ns;
    if (UNLIKELY(now_ns >= dies->turns.due_ns))
        dies->turns.on_turn_end(dies->turns.context, die);
    flash_op *op = die->running;
    int64_t spent_ns = now_ns - die->started_ns;
    die->running = NULL;
    die->read_planes = 0;
    *(die->package ? &die->package->free_ns : &die->finish_ns) = now_ns;
    die->busy_ns += spent_ns;
    if (op->collecting) {
        die->gc_ns += spent_ns;
        front->work.gc_ns += (double)spent_ns;
    }
    if (op->collecting || op->action == FLASH_PROGRAM)
        front->work.total_ns += (double)spent_ns;
    stopwatch_release(&front->active, now_ns);
    return op;
}

static void count_op(const die_array *dies, const flash_op *op) {
    device_counters *counters = &dies->front->base.counters;
    uint64_t pages = op->plane_mask == 1 ? 1 : (uint64_t)__builtin_popcount(op->plane_mask);
    if (op->action == FLASH_READ) {
        counters->pages_read += pages;
        counters->gc_pages_read += op->collecting ? pages : 0;
    } else if (op->action == FLASH_PROGRAM) {
        counters->pages_programmed += pages;
        counters->gc_pages_programmed += op->collecting ? pages : 0;
        counters->slc_pages_programmed += op->slc ? pages : 0;
        counters->bytes_programmed += pages * layout_of(dies)->page_bytes;
    } else {
        counters->blocks_erased += layout_of(dies)->pages_per_gang;
    }
}

static void extend_streak(const die_array *dies, flash_die *die, flash_op *op) {
    if (op->wants.record && op->wants.record == die->streak_owner && op->arrival < die->streak_arrivals) {
        op->delay.cell_ns += die->streak.cell_ns;
        op->delay.channel_ns += die->streak.channel_ns;
    }
    die->streak = op->delay;
    die->streak_owner = op->wants.record;
    die->streak_arrivals = dies->scheduler.arrivals;
}

/* One of several reads has ended, and the others carry the turn on. */
static void leave_turn(const die_array *dies, flash_die *die, const flash_op *read) {
    flash_op *before = NULL;
    for (flash_op *each = fifo_first(&die->beside); read != die->running && each != read;
         each = fifo_next(each))
        before = each;
    flash_op *taken = fifo_take_after(&die->beside, before);
    die->running = read == die->running ? taken : die->running;
    die->read_planes &= ~read->plane_mask;
    die->cells_from_ns = dies->front->base.now_ns;
}

static void finish_op(die_array *dies, flash_die *die, flash_op *op) {
    if (fifo_first(&die->beside)) {
        leave_turn(dies, die, op);
    } else {
        end_turn(dies, die);
        release_package(dies, die);
    }
    observe_op(dies, NOTE_OP_ENDED, die, op);
    count_op(dies, op);
    wake(dies, die);
    if (UNLIKELY(op->is_handover))
        wake(dies, &dies->each[finish_handover(&dies->scheduler, op)]);
    if (!op->collecting) {
        extend_streak(dies, die, op);
        if (op->wants.client)
            reader_deliver_part(op->wants, op->transfer_bytes, &op->delay);
        else if (fifo_first(&op->writes))
            dies->writes.on_programmed(dies->writes.context, die, op);
    }
    slab_give(&dies->scheduler.ops, op);
}

static void on_program_or_erase_event(die_array *dies, flash_die *die, const event *due) {
    if (event_kind(due) == EVENT_DIE_FINISHED) {
        finish_op(dies, die, die->running);
        return;
    }
    die->suspended = end_turn(dies, die);
    die->is_suspending = false;
    dies->front->base.counters.suspensions++;
    wake(dies, die);
}

void dies_on_event(die_array *dies, const event *due) {
    if (event_kind(due) == EVENT_PAGE_SENSED) {
        flash_op *read = due->subject;
        int64_t sent_ns = cross_channel(dies, &dies->each[read->die], read, due->time_ns);
        read->delay.channel_ns = sent_ns - due->time_ns;
        schedule(dies->front, sent_ns, EVENT_PAGE_SENT, read);
        return;
    }
    if (event_kind(due) == EVENT_PAGE_SENT) {
        flash_op *read = due->subject;
        finish_op(dies, &dies->each[read->die], read);
    } else if (event_number(due) == ((flash_die *)due->subject)->live_event) {
        on_program_or_erase_event(dies, due->subject, due);
    }
    dies_start(dies);
}

void dies_read_usage(const die_array *dies, int64_t now_ns, usage_list *list) {
    const flash_layout *layout = layout_of(dies);
    for (uint32_t channel = 0; channel < layout->channels.value; channel++)
        usage_add(list, (resource_usage){RESOURCE_CHANNEL, channel, 0,
                                         wire_busy_ns(&dies->channels[channel], now_ns), 0});
    for (const flash_die *die = dies->each; die < dies->each + layout->dies; die++) {
        division place = divide(die->queue.die, layout->channels);
        int64_t busy_ns = die->busy_ns + (die->running ? now_ns - die->started_ns : 0);
        usage_add(list, (resource_usage){RESOURCE_DIE, place.remainder, place.quotient, busy_ns,
                                         die_gc_ns(die, now_ns)});
    }
}
