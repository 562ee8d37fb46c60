#include "traces/csrc/blktrace_writer.h"

#include "common/csrc/fail.h"
#include "common/csrc/file_writer.h"
#include "traces/csrc/writing/blktrace_event.h"

#include <stdlib.h>

/* Linux sets this major number aside for local use, so it names no real drive. */
enum { LOCAL_MAJOR = 240 };

struct blktrace_writer {
    file_writer file;
    uint32_t sequence_of_cpu[UINT8_MAX + 1];
};

blktrace_writer *blktrace_writer_open(int descriptor, error_report *error) {
    blktrace_writer *writer = allocate(1, sizeof *writer, error);
    if (writer)
        writer->file.descriptor = descriptor;
    return writer;
}

void blktrace_writer_put(blktrace_writer *writer, trace_action action, const block_request *request,
                         uint8_t cpu) {
    blktrace_record_v7 record = blktrace_event_of(action, request);
    record.sequence = ++writer->sequence_of_cpu[cpu];
    record.cpu = cpu;
    record.device = LOCAL_MAJOR << 20 | request->device;
    file_writer_put(&writer->file, &record, sizeof record);
}

bool blktrace_writer_finish(blktrace_writer *writer, error_report *error) {
    return file_writer_finish(&writer->file, "the recorded trace", error);
}

void blktrace_writer_close(blktrace_writer *writer) {
    free(writer);
}
