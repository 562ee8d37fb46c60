/* What an admitted command goes through: firmware, the link, room in the cache, and flushes. */
#include "device_models/csrc/controller/controller.h"

void attribute_wait_for_writes(const controller *self, command *subject) {
    int64_t now_ns = self->base.now_ns;
    double gc_ns = self->work.gc_ns - subject->work_before.gc_ns;
    if (gc_ns > 0) {
        double share = gc_ns / (self->work.total_ns - subject->work_before.total_ns);
        attribute_span(subject, PART_GC, nearest_ns(share * (double)(now_ns - subject->attributed_ns)),
                       now_ns);
    }
    attribute_until(subject, PART_QUEUE, now_ns);
    subject->work_before = self->work;
}

static void run_firmware(controller *self, command *next) {
    int64_t now_ns = self->base.now_ns;
    attribute_until(next, PART_FIRMWARE, firmware_run(&self->firmware, &next->request, now_ns));
    if (UNLIKELY(next->verdict.opens_zone))
        attribute_until(next, PART_FIRMWARE, next->attributed_ns + self->firmware.implicit_open_ns);
    if (next->attributed_ns > now_ns)
        schedule(self, next->attributed_ns, EVENT_FIRMWARE_DONE, next);
    else
        on_firmware_done(self, next);
}

static void start_after_any_flush(controller *self, command *next) {
    if (next->request.op == OP_WRITE && !next->verdict.status) {
        next->flush_epoch = self->flush_epoch;
        controller_hold_epoch(self, next->flush_epoch);
    }
    run_firmware(self, next);
}

void start_command(controller *self, command *next) {
    if (next->request.op != OP_FLUSH && !(next->request.flags & REQUEST_PREFLUSH)) {
        start_after_any_flush(self, next);
        return;
    }
    next->flush_epoch = self->flush_epoch;
    next->work_before = self->work;
    self->flush_epoch = (self->flush_epoch + 1) % (self->host.queue_depth + 1);
    fifo_push(&self->flushes, next);
    if (controller_cache_is_volatile(self) && self->medium->drain_cache)
        self->medium->drain_cache(self);
    continue_writes(self);
}

static void finish_due_flushes(controller *self) {
    for (command *flush;
         (flush = fifo_first(&self->flushes)) && !self->writes_in_epoch[flush->flush_epoch];) {
        fifo_pop(&self->flushes);
        attribute_wait_for_writes(self, flush);
        attribute_until(flush, PART_FIRMWARE, self->base.now_ns + self->firmware.fixed_ns[OP_FLUSH]);
        bool is_all = flush->request.op == OP_FLUSH;
        /* A command with REQUEST_PREFLUSH is marked, so that `on_firmware_done` starts its own work next. */
        flush->parts_pending = !is_all;
        schedule(self, flush->attributed_ns, is_all ? EVENT_COMMAND_DONE : EVENT_FIRMWARE_DONE, flush);
    }
}

static void start_read(controller *self, command *read) {
    self->ranks.reading_rank = read->rank;
    self->medium->start_read(self, read);
}

/* Asks the host for the data of waiting writes, in order, as far as the cache has room. */
__attribute__((noinline)) static void take_in_writes(controller *self) {
    bool stalled = false;
    for (command *write; (write = fifo_first(&self->intake)) && !write->piece_bytes;) {
        if (UNLIKELY(write->request.op == OP_READ)) {
            attribute_wait_for_writes(self, write);
            start_read(self, fifo_pop(&self->intake));
            continue;
        }
        /* A turn that is booked cannot be given to a write of a lower rank that comes later. */
        if (UNLIKELY(self->ranks.is_on) && self->from_host->free_ns > self->base.now_ns)
            break;
        uint64_t start_bytes = write->request.offset_bytes + write->taken_bytes;
        uint64_t end_bytes = write->request.offset_bytes + write->request.size_bytes, piece_end = end_bytes;
        if (self->cache.size_bytes) {
            uint64_t grain_start = start_bytes & ~(uint64_t)(self->cache_grain_bytes - 1);
            piece_end = MIN(end_bytes, grain_start + self->piece_limit_bytes);
            uint64_t room_bytes = ((piece_end - 1) | (self->cache_grain_bytes - 1)) + 1 - grain_start;
            stalled = room_bytes > self->cache_free_bytes;
            if (stalled)
                break;
            self->cache_free_bytes -= room_bytes;
        }
        if (piece_end == end_bytes)
            fifo_pop(&self->intake);
        if (UNLIKELY(self->host.command_ns) && !write->taken_bytes)
            wire_book(self->from_host, self->base.now_ns, self->host.command_ns);
        write->piece_bytes = (uint32_t)(piece_end - start_bytes);
        attribute_wait_for_writes(self, write);
        int64_t transfer_ns = nearest_ns(write->piece_bytes * self->write_ns_per_byte);
        attribute_until(write, PART_LINK, wire_book(self->from_host, self->base.now_ns, transfer_ns));
        schedule(self, write->attributed_ns, EVENT_DATA_RECEIVED, write);
    }
    stopwatch_set(&self->cache_full, stalled, self->base.now_ns);
}

__attribute__((noinline)) void continue_writes(controller *self) {
    take_in_writes(self);
    finish_due_flushes(self);
}

void on_firmware_done(controller *self, command *next) {
    if (UNLIKELY(next->parts_pending)) {
        next->parts_pending = 0;
        start_after_any_flush(self, next);
    } else if (UNLIKELY(next->verdict.status)) {
        finish_command(self, next);
    } else if (next->request.op == OP_READ && !(self->cache.blocks_reads && fifo_first(&self->intake))) {
        start_read(self, next);
    } else if (next->request.op <= OP_WRITE) {
        next->parts_pending = next->request.op == OP_WRITE;
        next->work_before = self->work;
        insert_by_rank(&self->intake, next);
        take_in_writes(self);
    } else if (is_zone_command(next->request.op)) {
        self->medium->manage_zones(self, next);
    } else {
        if (self->medium->discard)
            self->medium->discard(self, next->request.offset_bytes, next->request.size_bytes);
        finish_command(self, next);
    }
}

void on_data_received(controller *self, command *write) {
    write->work_before = self->work;
    self->medium->store(self, write, write->request.offset_bytes + write->taken_bytes, write->piece_bytes);
    write->taken_bytes += write->piece_bytes;
    write->piece_bytes = 0;
    if (write->taken_bytes == write->request.size_bytes)
        controller_finish_write_part(self, write);
}

void controller_finish_write_part(controller *self, command *write) {
    if (--write->parts_pending)
        return;
    attribute_until(write, PART_QUEUE, self->base.now_ns);
    controller_release_epoch(self, write->flush_epoch);
    finish_command(self, write);
}

void send_now(controller *self, command *read, uint32_t size_bytes) {
    /* The link keeps order, so the last part booked is the last to arrive. */
    int64_t sent_ns = wire_transfer(&self->to_host, self->base.now_ns, size_bytes);
    if (read->parts_pending)
        return;
    if (UNLIKELY(self->host.command_ns))
        sent_ns = wire_book(&self->to_host, self->base.now_ns, self->host.command_ns);
    attribute_until(read, PART_LINK, sent_ns);
    schedule(self, sent_ns, EVENT_COMMAND_DONE, read);
}

void controller_send(controller *self, command *read, uint32_t size_bytes) {
    if (!--read->parts_pending)
        attribute_until(read, PART_QUEUE, self->base.now_ns);
    if (UNLIKELY(self->ranks.is_on))
        send_by_rank(self, read, size_bytes);
    else
        send_now(self, read, size_bytes);
}

void controller_free_room(controller *self, uint64_t size_bytes) {
    self->cache_free_bytes += self->cache.size_bytes ? size_bytes : 0;
}

void controller_hold_epoch(controller *self, uint32_t epoch) {
    self->writes_in_epoch[epoch]++;
}

void controller_release_epoch(controller *self, uint32_t epoch) {
    self->writes_in_epoch[epoch]--;
}
