/* Finding the data of a range, and handing it to whoever waits for it. */
#include "device_models/csrc/flash/drive.h"

void expect_part(reader wants) {
    if (wants.kind == READER_COMMAND)
        ((command *)wants.record)->parts_pending++;
    else if (wants.kind == READER_BUFFER)
        ((buffered_unit *)wants.record)->parts_pending++;
    else if (wants.kind == READER_MAP_LINE)
        map_line_expect_part(wants.record);
    else
        segment_expect_part(wants.record);
}

void attribute_read(command *subject, const die_delay *delay, int64_t now_ns) {
    attribute_span(subject, PART_CHANNEL, delay->channel_ns, now_ns);
    attribute_span(subject, PART_FLASH, delay->cell_ns, now_ns);
    attribute_span(subject, PART_GC, delay->gc_ns, now_ns);
}

void deliver_part(flash_drive *self, reader wants, uint32_t size_bytes, const die_delay *delay) {
    if (wants.kind == READER_COMMAND) {
        command *read = wants.record;
        /* The part that comes last is the one that the request waited for. */
        if (delay && read->parts_pending == 1)
            attribute_read(read, delay, now_of(self));
        controller_send(&self->front, read, size_bytes);
    } else if (wants.kind == READER_BUFFER) {
        buffer_on_part_read(self, wants.record, delay);
    } else if (wants.kind == READER_MAP_LINE) {
        map_line_on_part_read(self, wants.record, delay);
    } else if (wants.kind == READER_SEGMENT) {
        segment_on_part_read(self, wants.record, delay);
    }
}

void add_ticket(flash_drive *self, fifo *tickets, reader wants, uint64_t offset_bytes, uint64_t end_bytes) {
    ticket *added = slab_take(&self->tickets, &self->front.base.error);
    if (!added)
        return;
    *added = (ticket){.wants = wants, .offset_bytes = offset_bytes, .end_bytes = end_bytes};
    fifo_push(tickets, added);
    expect_part(wants);
}

uint32_t read_mapped(flash_drive *self, reader wants, uint64_t offset_bytes, uint64_t end_bytes) {
    const flash_layout *layout = &self->ftl->layout;
    uint32_t piece_mask = MIN(layout->page_bytes, layout->unit_bytes) - 1, ready_bytes = 0;
    for (uint32_t size_bytes = 0; offset_bytes < end_bytes; offset_bytes += size_bytes) {
        size_bytes = (uint32_t)(MIN(end_bytes, (offset_bytes | piece_mask) + 1) - offset_bytes);
        uint32_t unit = (uint32_t)(offset_bytes >> layout->unit_shift),
                 byte_in_unit = offset_bytes & (layout->unit_bytes - 1);
        const buffered_unit *newer = wants.kind == READER_BUFFER ? NULL : buffer_find(self, unit);
        bool discarded = newer && newer->discarded;
        newer = discarded ? NULL : newer;
        bool buffered =
            newer && newer->from_byte <= byte_in_unit && byte_in_unit + size_bytes <= newer->to_byte;
        uint32_t slot = buffered || discarded ? NO_SLOT : ftl_slot_of(self->ftl, unit);
        if (wants.kind != READER_BUFFER)
            OBSERVE(self->ftl->observer, .kind = NOTE_FOUND, .unit = unit, .slot = slot,
                    .version = newer ? newer->version : 0);
        if (slot != NO_SLOT) {
            if (wants.kind == READER_BUFFER)
                ftl_prefetch_overwrite(self->ftl, slot);
            queue_page_read(self, slot, byte_in_unit, size_bytes, wants);
            continue;
        }
        ready_bytes += size_bytes;
        if (wants.kind == READER_COMMAND)
            *(buffered ? &counters_of(self)->buffer_bytes_read : &counters_of(self)->unwritten_bytes_read) +=
                size_bytes;
    }
    return ready_bytes;
}

void count_unwritten(flash_drive *self, uint64_t offset_bytes, uint64_t end_bytes) {
    const flash_layout *layout = &self->ftl->layout;
    for (uint64_t unit_end = 0; offset_bytes < end_bytes; offset_bytes = unit_end) {
        unit_end = MIN(end_bytes, (offset_bytes | (layout->unit_bytes - 1)) + 1);
        uint32_t unit = (uint32_t)(offset_bytes >> layout->unit_shift);
        const buffered_unit *newer = buffer_find(self, unit);
        if (newer ? newer->discarded : ftl_slot_of(self->ftl, unit) == NO_SLOT)
            counters_of(self)->unwritten_bytes_read += unit_end - offset_bytes;
    }
}

uint32_t read_through_map(flash_drive *self, reader wants, uint64_t offset_bytes, uint64_t end_bytes) {
    if (!self->map_cache)
        return read_mapped(self, wants, offset_bytes, end_bytes);
    uint32_t ready_bytes = 0;
    while (offset_bytes < end_bytes) {
        uint64_t line_end = map_cache_line_end(self, offset_bytes), part_end = MIN(end_bytes, line_end);
        if (map_cache_look_up(self, wants, offset_bytes, part_end))
            ready_bytes += read_mapped(self, wants, offset_bytes, part_end);
        offset_bytes = part_end;
    }
    return ready_bytes;
}

void start_host_read(controller *front, command *read) {
    flash_drive *self = (flash_drive *)front;
    reader wants = {READER_COMMAND, read};
    uint64_t offset_bytes = self->table_bytes + read->request.offset_bytes,
             end_bytes = offset_bytes + read->request.size_bytes;
    uint32_t ready_bytes = self->ahead ? read_with_ahead(self, wants, offset_bytes, end_bytes)
                                       : read_through_map(self, wants, offset_bytes, end_bytes);
    if (ready_bytes) {
        read->parts_pending++;
        controller_send(front, read, ready_bytes);
    }
    start_dies(self);
}
