/*
 * Binary blktrace in order of time. A request is a queue event, which fio replays, an issue event at the same
 * instant, and a completion if its latency is known.
 */
#include "common/csrc/fail.h"
#include "common/csrc/random.h"
#include "traces/csrc/writing/blktrace_event.h"
#include "traces/csrc/writing/encoder.h"

#include <string.h>

enum { KERNEL_NAME_BYTES = 16 };

typedef struct {
    keyed_link range; /* in the writer's set, unless a duplicate was there first */
    size_t place;
    blktrace_record_v7 record;
} pending_completion;

/* Each device has its own sequence, or blkparse would report the others' events as lost. */
static void put_record(trace_writer *writer, blktrace_record_v7 record, written_label *device) {
    record.sequence = ++device->records;
    record.device = device->number;
    file_writer_put(&writer->file, &record, sizeof record);
}

static void put_completions(trace_writer *writer, int64_t until_ns) {
    while (writer->completions.count && event_queue_next_ns(&writer->completions) <= until_ns) {
        pending_completion *due = event_queue_pop(&writer->completions).subject;
        put_record(writer, due->record, &writer->devices.items[due->place]);
        keyed_set_remove(&writer->ranges, &due->range);
        slab_give(&writer->pending, due);
    }
}

static void note_process(trace_writer *writer, written_label *process, const written_label *device) {
    process->is_introduced = true;
    char name[MAX_LABEL_BYTES + 8] = {0};
    memcpy(name, process->text, process->length);
    blktrace_record_v7 note = {.magic = BLKTRACE_MAGIC | 7,
                               .time_ns = (uint64_t)writer->last_ns,
                               .action = CATEGORY_NOTIFY,
                               .pid = process->number,
                               .device = device->number,
                               .payload_bytes =
                                   (uint16_t)MAX(round_up(process->length + 1, 8), KERNEL_NAME_BYTES)};
    file_writer_put(&writer->file, &note, sizeof note);
    file_writer_put(&writer->file, name, note.payload_bytes);
}

static bool hold_completion(trace_writer *writer, const block_request *request, int64_t latency_ns,
                            uint32_t pid, const written_label *device, error_report *error) {
    if (UNLIKELY(writer->completions.count == MAX_PENDING_COMPLETIONS))
        return FAIL_INPUT(error,
                          "%s: by the trace's latencies, over %d requests are in flight at once; check its "
                          "unit of time, or convert it to parquet or csv",
                          writer->path, MAX_PENDING_COMPLETIONS);
    writer->pending.record_bytes = sizeof(pending_completion);
    pending_completion *held = slab_take(&writer->pending, error);
    if (!held)
        return false;
    int64_t completion_ns = request->time_ns + MIN(latency_ns, NEVER_NS - request->time_ns);
    *held = (pending_completion){.place = (size_t)(device - writer->devices.items),
                                 .record = blktrace_event_of(TRACE_COMPLETE, request)};
    held->record.time_ns = (uint64_t)completion_ns;
    held->record.pid = pid;
    held->range.key = mix_bits(mix_bits(request->offset_bytes) + request->size_bytes) +
                      held->place * OP_KINDS + request->op;
    /* The set has the duplicate that completes last, since a third may overlap only that one. */
    keyed_link *link = keyed_set_find(&writer->ranges, held->range.key);
    const pending_completion *duplicate = KEYED_RECORD(link, pending_completion, range);
    writer->totals.overlaps += !!duplicate;
    bool is_last = !duplicate || duplicate->record.time_ns <= held->record.time_ns;
    if (duplicate && is_last)
        keyed_set_remove(&writer->ranges, link);
    return (!is_last || keyed_set_add(&writer->ranges, &held->range, error)) &&
           event_queue_push(&writer->completions, completion_ns, 0, held, error);
}

static bool put_blktrace(trace_writer *writer, const block_request *request, request_detail detail,
                         written_label *device, error_report *error) {
    put_completions(writer, request->time_ns);
    written_label *process = &writer->processes.items[detail.process];
    if (process->length && !process->is_introduced)
        note_process(writer, process, device);
    blktrace_record_v7 queued = blktrace_event_of(TRACE_QUEUE, request);
    blktrace_record_v7 issued = blktrace_event_of(TRACE_ISSUE, request);
    queued.pid = issued.pid = process->number;
    put_record(writer, queued, device);
    put_record(writer, issued, device);
    return detail.latency_ns < 0 ||
           hold_completion(writer, request, detail.latency_ns, issued.pid, device, error);
}

static void end_blktrace(trace_writer *writer) {
    put_completions(writer, NEVER_NS);
}

const trace_encoder BLKTRACE_ENCODER = {
    .header = "", .counts_sectors = true, .has_32_bit_sizes = true, .put = put_blktrace, .end = end_blktrace};
