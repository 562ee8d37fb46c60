#include "traces/csrc/writing/trace_writer.h"

#include "common/csrc/fail.h"
#include "traces/csrc/writing/encoder.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

void request_traits_add(request_traits *traits, const block_request *requests, const request_detail *details,
                        size_t count) {
    for (size_t at = 0; at < count; at++) {
        const block_request *request = &requests[at];
        traits->flagged += !!(request->flags & (REQUEST_PREFLUSH | REQUEST_FUA | REQUEST_BACKGROUND));
        traits->appends += !!(request->flags & REQUEST_APPEND);
        traits->timed += details[at].latency_ns >= 0;
        traits->with_process += !!details[at].process;
        traits->finer_than_us += request->time_ns % 1000 != 0;
        traits->unaligned += (request->offset_bytes | request->size_bytes) % SECTOR_BYTES != 0;
        traits->oversized += request->size_bytes > UINT32_MAX;
        traits->has_own_queues |= request->queue != (uint16_t)request->device;
        traits->queues += !traits->queue_is_used[request->queue];
        traits->queue_is_used[request->queue] = true;
    }
}

trace_writer *trace_writer_open(written_format format, int descriptor, const char *path,
                                error_report *error) {
    static const trace_encoder *const ENCODERS[] = {
        [WRITTEN_CSV] = &CSV_ENCODER,     [WRITTEN_CSV_WITH_HANDLES] = &CSV_WITH_HANDLES_ENCODER,
        [WRITTEN_IOLOG] = &IOLOG_ENCODER, [WRITTEN_IOLOG2] = &IOLOG2_ENCODER,
        [WRITTEN_MQSIM] = &MQSIM_ENCODER, [WRITTEN_BLKTRACE] = &BLKTRACE_ENCODER};
    trace_writer *writer = allocate(1, sizeof *writer, error);
    if (!writer)
        return NULL;
    writer->encoder = ENCODERS[format];
    writer->path = path;
    writer->file.descriptor = descriptor;
    file_writer_put(&writer->file, writer->encoder->header, strlen(writer->encoder->header));
    if (device_table_init(&writer->places, error))
        return writer;
    trace_writer_close(writer);
    return NULL;
}

static void free_labels(written_labels *labels) {
    for (size_t index = 0; index < labels->count; index++)
        free(labels->items[index].text);
    free(labels->items);
}

void trace_writer_close(trace_writer *writer) {
    free_labels(&writer->devices);
    free_labels(&writer->processes);
    device_table_free(&writer->places);
    event_queue_free(&writer->completions);
    keyed_set_free(&writer->ranges);
    slab_free(&writer->pending);
    free(writer);
}

static bool add_label(written_labels *labels, written_label label, const char *text, error_report *error) {
    assert(label.length <= MAX_LABEL_BYTES);
    if (labels->count == labels->capacity) {
        written_label *larger = enlarge(labels->items, &labels->capacity, sizeof *larger, error);
        if (!larger)
            return false;
        labels->items = larger;
    }
    label.text = allocate(label.length + 1, 1, error);
    if (!label.text)
        return false;
    memcpy(label.text, text, label.length);
    labels->items[labels->count++] = label;
    return true;
}

bool trace_writer_label_device(trace_writer *writer, uint32_t id, uint32_t number, const char *text,
                               size_t length, error_report *error) {
    device_table_find(&writer->places, id);
    return add_label(&writer->devices, (written_label){.length = length, .number = number}, text, error);
}

bool trace_writer_label_process(trace_writer *writer, uint32_t pid, const char *text, size_t length,
                                error_report *error) {
    return add_label(&writer->processes, (written_label){.length = length, .number = pid}, text, error);
}

static bool put_request(trace_writer *writer, block_request request, request_detail detail,
                        error_report *error) {
    const trace_encoder *encoder = writer->encoder;
    if (encoder->holds_only_transfers && request.op > OP_WRITE)
        return true;
    size_t place = (size_t)(device_table_find(&writer->places, request.device) - writer->places.devices);
    assert(place < writer->devices.count && detail.process < writer->processes.count);
    uint64_t end_bytes = request.offset_bytes + request.size_bytes;
    if (encoder->counts_sectors && request.size_bytes) {
        request.offset_bytes -= request.offset_bytes % SECTOR_BYTES;
        end_bytes = round_up(end_bytes, SECTOR_BYTES);
    }
    bool is_split = encoder->has_32_bit_sizes && end_bytes - request.offset_bytes > UINT32_MAX;
    writer->last_ns = request.time_ns;
    do {
        request.size_bytes =
            MIN(end_bytes - request.offset_bytes, is_split ? WRITTEN_PIECE_BYTES : UINT64_MAX);
        if (!encoder->put(writer, &request, detail, &writer->devices.items[place], error))
            return false;
        writer->totals.counts.requests[request.op]++;
        writer->totals.counts.bytes[request.op] += request.size_bytes;
        request.offset_bytes += request.size_bytes;
    } while (request.offset_bytes < end_bytes);
    return true;
}

bool trace_writer_put(trace_writer *writer, const block_request *requests, const request_detail *details,
                      size_t count, error_report *error) {
    for (size_t at = 0; at < count; at++)
        if (!put_request(writer, requests[at], details[at], error))
            return false;
    /* So that a full disk or a closed pipe ends the work now. */
    return file_writer_finish(&writer->file, writer->path, error);
}

const written_totals *trace_writer_finish(trace_writer *writer, error_report *error) {
    if (writer->encoder->end)
        writer->encoder->end(writer);
    return file_writer_finish(&writer->file, writer->path, error) ? &writer->totals : NULL;
}
