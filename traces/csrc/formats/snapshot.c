/* Requests as they lie in memory, each before its latency. It lasts only as long as the sweep that made it.
 */
#include "common/csrc/fail.h"
#include "common/csrc/file_writer.h"
#include "traces/csrc/trace_file.h"

#include <stdlib.h>
#include <string.h>

enum { SNAPSHOT_BATCH = 256 };

typedef struct {
    block_request request;
    int64_t latency_ns;
} snapshot_record;

bool trace_write_snapshot(trace_reader *reader, int descriptor, error_report *error) {
    file_writer *file = allocate(1, sizeof *file, error);
    if (!file)
        return false;
    file->descriptor = descriptor;
    block_request requests[SNAPSHOT_BATCH];
    request_detail details[SNAPSHOT_BATCH];
    ptrdiff_t count = 0;
    while ((count = trace_read(reader, requests, details, SNAPSHOT_BATCH, error)) > 0)
        for (ptrdiff_t index = 0; index < count; index++)
            file_writer_put(file, &(snapshot_record){requests[index], details[index].latency_ns},
                            sizeof(snapshot_record));
    bool written = !count && file_writer_finish(file, "the sweep's copy of the trace", error);
    free(file);
    return written;
}

static read_result read_record(trace_file *file, trace_event *event, error_report *error) {
    input_file *input = &file->input;
    snapshot_record record;
    if (UNLIKELY(input_available(input) < sizeof record)) {
        if (!input_refill(input, error))
            return READ_FAILED;
        if (input_available(input) < sizeof record)
            return READ_END;
    }
    memcpy(&record, input->next, sizeof record);
    input->next += sizeof record;
    *event = (trace_event){.request = record.request, .latency_ns = record.latency_ns};
    if (record.request.op < OP_KINDS)
        return READ_EVENT;
    FAIL_INPUT(error, "%s: the sweep's copy of it is damaged; run the sweep again", input->source.name);
    return READ_FAILED;
}

const trace_format SNAPSHOT_FORMAT = {.name = "snapshot", .read_record = read_record};
