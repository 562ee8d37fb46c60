#include "device_models/csrc/flash/mapped_reads.h"

uint32_t read_mapped(const write_buffer *buffer, reader wants, uint64_t offset_bytes, uint64_t end_bytes) {
    const ftl *tables = buffer->ftl;
    const flash_layout *layout = &tables->layout;
    uint32_t ready_bytes = 0;
    for (uint32_t size_bytes = 0; offset_bytes < end_bytes; offset_bytes += size_bytes) {
        size_bytes = layout_bytes_in_one_read(layout, offset_bytes, end_bytes);
        uint64_t unit = offset_bytes >> layout->unit_shift;
        uint32_t byte_in_unit = offset_bytes & (layout->unit_bytes - 1);
        const buffered_unit *newer = buffer_find(buffer, unit);
        bool discarded = newer && newer->write.is_discarded;
        newer = discarded ? NULL : newer;
        bool buffered =
            newer && newer->from_byte <= byte_in_unit && byte_in_unit + size_bytes <= newer->to_byte;
        uint64_t slot = buffered || discarded ? NO_SLOT : ftl_slot_of(tables, unit);
        OBSERVE(tables->observer, .kind = NOTE_FOUND, .unit = unit, .slot = slot,
                .version = newer ? newer->write.version : 0);
        if (slot != NO_SLOT) {
            dies_queue_read(buffer->dies, slot, byte_in_unit, size_bytes, wants);
            continue;
        }
        ready_bytes += size_bytes;
        device_counters *counters = &buffer->front->base.counters;
        if (wants.client->is_host)
            *(buffered ? &counters->buffer_bytes_read : &counters->unwritten_bytes_read) += size_bytes;
    }
    return ready_bytes;
}

uint64_t unwritten_bytes_in(const write_buffer *buffer, uint64_t offset_bytes, uint64_t end_bytes) {
    const flash_layout *layout = &buffer->ftl->layout;
    uint64_t unwritten_bytes = 0;
    for (uint64_t unit_end = 0; offset_bytes < end_bytes; offset_bytes = unit_end) {
        unit_end = MIN(end_bytes, (offset_bytes | (layout->unit_bytes - 1)) + 1);
        uint64_t unit = offset_bytes >> layout->unit_shift;
        const buffered_unit *newer = buffer_find(buffer, unit);
        if (newer ? newer->write.is_discarded : ftl_slot_of(buffer->ftl, unit) == NO_SLOT)
            unwritten_bytes += unit_end - offset_bytes;
    }
    return unwritten_bytes;
}
