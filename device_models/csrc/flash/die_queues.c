/*
 * What a die does next. It serves reads and writes in order of arrival, or reads first. Either way, a read
 * never overtakes the program of its own page, and an erase never overtakes a read of its block.
 */
#include "device_models/csrc/flash/drive.h"

/* Adds a page to an operation on the same gang, or else queues a new one and returns it. */
static flash_op *add_page(flash_drive *self, flash_die *die, fifo *queue, flash_op *joinable,
                          flash_action action, uint64_t page, uint32_t transfer_bytes) {
    uint64_t plane = page & (self->ftl->layout.pages_per_gang - 1);
    if (joinable && joinable->page == page - plane && joinable->action == action) {
        joinable->plane_mask |= 1U << plane;
        joinable->transfer_bytes += transfer_bytes;
        return NULL;
    }
    flash_op *op = slab_take(&self->ops, &self->front.base.error);
    if (!op)
        return NULL;
    *op = (flash_op){.action = action,
                     .slc =
                         self->ftl->layout.slc_blocks_per_die && ftl_page_is_slc(self->ftl, die->index, page),
                     .transfer_bytes = transfer_bytes,
                     .plane_mask = 1U << plane,
                     .page = page - plane,
                     .queued_ns = now_of(self)};
    fifo_push(queue, op);
    return op;
}

void queue_page_read(flash_drive *self, uint32_t slot, uint32_t byte_in_unit, uint32_t size_bytes,
                     reader wants) {
    const flash_layout *layout = &self->ftl->layout;
    flash_die *die = &self->dies[layout_die_of_slot(layout, slot)];
    flash_op *last = fifo_last(&die->reads);
    /* Once the FTL has planned anything, the same page may mean other data. */
    bool joinable =
        last && last->wants.record == wants.record && last->arrival >= self->arrivals_at_last_plan;
    flash_op *op = add_page(self, die, &die->reads, joinable ? last : NULL, FLASH_READ,
                            layout_page_of(layout, slot, byte_in_unit), size_bytes);
    if (!op)
        return;
    op->wants = wants;
    if (UNLIKELY(self->front.ranks.is_on))
        op->rank =
            wants.kind == READER_COMMAND ? ((command *)wants.record)->rank : self->front.ranks.reading_rank;
    op->arrival = self->arrivals++;
    op->gc_before_ns = die_gc_ns(die, now_of(self));
    expect_part(wants);
    note_work_for(self, die);
}

typedef struct {
    flash_sink base;
    flash_drive *drive;
    flash_die *die;
    const buffered_unit *first; /* of the batch being written */
} die_sink;

static uint64_t arrivals_to_last_read_of(const flash_drive *self, const flash_die *die, uint64_t first_page) {
    uint64_t arrivals = 0;
    for (const flash_op *read = fifo_first(&die->reads); read; read = fifo_next(read))
        if (read->page - first_page < self->ftl->layout.pages_per_block)
            arrivals = read->arrival + 1;
    return arrivals;
}

static void plan_op(flash_sink *sink, flash_action action, uint64_t page, uint32_t transfer_bytes,
                    bool collecting) {
    die_sink *target = (die_sink *)sink;
    flash_drive *self = target->drive;
    flash_op *last = fifo_last(&target->die->planned);
    bool joinable = last && last->collecting == collecting && self->ftl->layout.pages_per_gang > 1;
    flash_op *op = add_page(self, target->die, &target->die->planned, joinable ? last : NULL, action, page,
                            transfer_bytes);
    if (!op)
        return;
    op->collecting = collecting;
    if (action == FLASH_ERASE) {
        op->arrival = arrivals_to_last_read_of(self, target->die, page);
    } else if (!collecting) {
        op->wants.record = target->first->owner;
        op->arrival = target->first->arrival;
    }
}

static die_sink begin_plan(flash_drive *self, flash_die *die) {
    self->arrivals_at_last_plan = self->arrivals;
    return (die_sink){{plan_op, counters_of(self)}, self, die, buffer_next_in_lane(self, die->lane)};
}

/* Plans a batch of the waiting writes, or the next step of the collection that they wait for. */
static void plan_write(flash_drive *self, flash_die *die) {
    die_sink sink = begin_plan(self, die);
    ftl *tables = self->ftl;
    uint32_t room_units = 0, count = 0;
    if (ftl_make_room(tables, die->index, &room_units, &sink.base) != ROOM_READY)
        return;
    fifo batch = {0};
    while (count < room_units && die->lane->count) {
        buffered_unit *entry = buffer_take_from_lane(self, die->lane);
        OBSERVE(tables->observer, .kind = NOTE_WRITING, .version = entry->version);
        tables->batch[count++] = (uint32_t)entry->newest.key;
        fifo_push(&batch, entry);
    }
    flash_op *last =
        ftl_write(tables, die->index, tables->batch, count, &sink.base) ? fifo_last(&die->planned) : NULL;
    if (!last)
        return;
    last->writes = batch;
    for (const buffered_unit *entry = fifo_first(&batch); entry; entry = fifo_next(entry))
        if (entry->discarded)
            ftl_discard(tables, (uint32_t)entry->newest.key, (uint32_t)entry->newest.key + 1);
}

static bool programs(const flash_op *op, const flash_op *read) {
    return op && op->action == FLASH_PROGRAM && op->page == read->page && op->plane_mask & read->plane_mask;
}

static bool read_must_wait(const flash_die *die, const flash_op *read) {
    const flash_op *planned = fifo_first(&die->planned);
    while (planned && !programs(planned, read))
        planned = fifo_next(planned);
    return planned || programs(die->running, read) || programs(die->suspended, read);
}

bool first_read_must_wait(const flash_die *die) {
    return read_must_wait(die, fifo_first(&die->reads));
}

/* The first read, which must be free to go, or else one of a lower rank that is. */
static flash_op *take_read(const flash_drive *self, flash_die *die) {
    flash_op *best = fifo_first(&die->reads), *before_best = NULL;
    if (UNLIKELY(self->front.ranks.is_on) && best) {
        for (flash_op *before = best, *read; (read = fifo_next(before)); before = read) {
            if (read->rank < best->rank && !read_must_wait(die, read)) {
                best = read;
                before_best = before;
            }
        }
    }
    return fifo_take_after(&die->reads, before_best);
}

flash_op *choose_op(flash_drive *self, flash_die *die) {
    const flash_op *read = fifo_first(&die->reads);
    if (read && self->chip.read_priority && !first_read_must_wait(die))
        return take_read(self, die);
    if (die->suspended)
        return die->suspended;
    if (!fifo_first(&die->planned)) {
        const buffered_unit *write = fifo_first(&die->lane->units);
        if (write && lane_is_ready(self, die->lane) && (!read || write->arrival < read->arrival) &&
            (!self->dynamic || ftl_can_take_more(self->ftl, die->index))) {
            plan_write(self, die);
        } else if (read || !self->front.idle || !self->has_idle_gc) {
            return take_read(self, die);
        } else {
            die_sink sink = begin_plan(self, die);
            ftl_idle_gc_step(self->ftl, die->index, &sink.base);
        }
    }
    const flash_op *planned = fifo_first(&die->planned);
    bool read_goes_first =
        read && planned && planned->action == FLASH_ERASE && read->arrival < planned->arrival;
    return fifo_pop(read_goes_first ? &die->reads : &die->planned);
}
