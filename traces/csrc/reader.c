/* The reader's pipeline: capture -> sort by time -> drop repeated issues -> count and place on devices. */
#include "traces/csrc/reader.h"

#include "common/csrc/fail.h"
#include "traces/csrc/capture.h"
#include "traces/csrc/device_table.h"
#include "traces/csrc/reissue_filter.h"
#include "traces/csrc/time_sorter.h"

#include <stdlib.h>

enum { EVENTS_BETWEEN_CHECKS = 1 << 14 };

struct trace_reader {
    capture files;
    time_sorter sorter;
    reissue_filter reissues;
    device_table devices, other_devices;
    trace_facts facts;
    job_control *job;
    uint64_t events_read;
    int64_t origin_ns;
    bool expect_one_device, filters_reissues, files_ended, started;
};

static const char *name_of(const trace_reader *self) {
    return self->files.leader->input.path;
}

static read_result read_event(trace_reader *self, trace_event *next, error_report *error) {
    if (UNLIKELY(++self->events_read % EVENTS_BETWEEN_CHECKS == 0)) {
        capture_report_progress(&self->files, self->job);
        if (!job_continues(self->job, error))
            return READ_FAILED;
    }
    return capture_next(&self->files, next, error);
}

/* Issues if there are any, else queue events, else completions. The first issue ends the search. */
static bool choose_counted_action(trace_reader *self, error_report *error) {
    trace_action best = TRACE_COMPLETE;
    trace_event next;
    read_result result = READ_EVENT;
    while (best != TRACE_ISSUE && (result = read_event(self, &next, error)) == READ_EVENT)
        if (next.request.op != OP_KINDS)
            best = MIN(best, next.action);
    self->facts.counted = best;
    self->filters_reissues = best == TRACE_ISSUE;
    return result != READ_FAILED && capture_rewind(&self->files, error);
}

static read_result next_sorted(trace_reader *self, trace_event *next, error_report *error) {
    while (!self->files_ended && sorter_count(&self->sorter) < SORT_WINDOW_EVENTS) {
        read_result result = read_event(self, next, error);
        if (result == READ_FAILED)
            return result;
        self->files_ended = result == READ_END;
        if (self->files_ended)
            break;
        bool counted = next->action == self->facts.counted;
        if (!counted && next->request.op != OP_KINDS)
            device_table_find(&self->other_devices, next->request.device);
        if (next->request.op == OP_KINDS)
            self->facts.without_data += counted;
        else if ((counted || (self->filters_reissues && next->action != TRACE_QUEUE)) &&
                 !sorter_push(&self->sorter, next, error))
            return READ_FAILED;
    }
    if (!sorter_count(&self->sorter))
        return READ_END;
    sorter_pop(&self->sorter, next);
    return READ_EVENT;
}

static read_result next_distinct(trace_reader *self, block_request *request, request_detail *detail,
                                 error_report *error) {
    for (;;) {
        trace_event next;
        read_result result = next_sorted(self, &next, error);
        if (result == READ_EVENT && !self->filters_reissues) {
            *request = next.request;
            *detail = (request_detail){self->files.leader->has_latencies ? next.latency_ns : -1, next.process};
            return result;
        }
        if (result == READ_FAILED || (result == READ_END && !reissue_filter_count(&self->reissues)))
            return result;
        if (result == READ_EVENT) {
            reissue_filter_push(&self->reissues, &next);
            if (reissue_filter_count(&self->reissues) < REISSUE_WINDOW)
                continue;
        }
        if (reissue_filter_pop(&self->reissues, request, &detail->latency_ns))
            return READ_EVENT;
        self->facts.reissues++;
    }
}

static bool account(trace_reader *self, block_request *request, error_report *error) {
    trace_facts *facts = &self->facts;
    if (UNLIKELY(!self->started)) {
        self->started = true;
        self->origin_ns = request->time_ns;
    }
    request->time_ns -= self->origin_ns;
    if (UNLIKELY(request->time_ns < facts->duration_ns)) {
        facts->too_late_to_sort++;
        request->time_ns = facts->duration_ns;
    }
    facts->duration_ns = request->time_ns;
    facts->counts.requests[request->op]++;
    facts->counts.bytes[request->op] += request->size_bytes;
    trace_device *device = device_table_find(&self->devices, request->device);
    if (UNLIKELY(!device || (self->expect_one_device && self->devices.count > 1)))
        return FAIL_INPUT(error, "%s: names more than %d devices; check the columns of the trace",
                          name_of(self), self->expect_one_device ? 1 : MAX_TRACE_DEVICES);
    device->end_bytes = MAX(device->end_bytes, request->offset_bytes + request->size_bytes);
    request->offset_bytes += device->base_bytes;
    return true;
}

ptrdiff_t trace_read(trace_reader *reader, block_request *requests, request_detail *details,
                           size_t capacity, error_report *error) {
    size_t count = 0;
    for (; count < capacity; count++) {
        request_detail detail = {.latency_ns = -1};
        read_result result = next_distinct(reader, &requests[count], &detail, error);
        if (result == READ_END)
            break;
        if (result == READ_FAILED || !account(reader, &requests[count], error))
            return -1;
        requests[count].flags |= detail.latency_ns < 0 ? REQUEST_UNTIMED : 0;
        if (details)
            details[count] = detail;
    }
    if (reader->started)
        return (ptrdiff_t)count;
    FAIL_INPUT(
        error,
        "%s: holds no reads, writes, discards or flushes; capture again while the device is in use, with "
        "issue events included",
        name_of(reader));
    return -1;
}

static bool prepare(trace_reader *self, const trace_options *options, error_report *error) {
    const trace_file *leader = self->files.leader;
    self->facts = (trace_facts){.format = leader->layout ? leader->layout->name : leader->format->name,
                                .units_are_open = leader->format->units_are_open,
                                .has_device_numbers = leader->format->has_lifecycle,
                                .time_unit_ns = leader->time_unit_ns};
    if (!sorter_init(&self->sorter, error) || !device_table_init(&self->devices, error))
        return false;
    for (size_t index = 0; index < options->device_count; index++) {
        trace_device *device = device_table_find(&self->devices, options->devices[index].id);
        if (device)
            device->base_bytes = options->devices[index].base_bytes;
    }
    return !leader->format->has_lifecycle ||
           (device_table_init(&self->other_devices, error) && choose_counted_action(self, error) &&
            reissue_filter_init(&self->reissues, error));
}

const char *trace_format_of(const char *path) {
    trace_file file;
    error_report ignored = {0};
    bool opened = trace_file_open(&file, path, &(trace_options){0}, &ignored);
    input_close(&file.input);
    return opened && file.format ? file.format->name : NULL;
}

trace_reader *trace_open(const char *const *paths, size_t path_count, const trace_options *options,
                         job_control *job, error_report *error) {
    trace_reader *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (trace_reader){.job = job, .expect_one_device = options->expect_one_device};
    if (capture_open(&self->files, paths, path_count, options, error) && prepare(self, options, error))
        return self;
    trace_close(self);
    return NULL;
}

void trace_close(trace_reader *reader) {
    if (!reader)
        return;
    capture_close(&reader->files);
    sorter_free(&reader->sorter);
    reissue_filter_free(&reader->reissues);
    device_table_free(&reader->devices);
    device_table_free(&reader->other_devices);
    free(reader);
}

bool trace_scan(trace_reader *reader, error_report *error) {
    block_request batch[256];
    ptrdiff_t count = 1;
    while (count > 0)
        count = trace_read(reader, batch, NULL, COUNT_OF(batch), error);
    return count == 0;
}

const trace_facts *trace_facts_of(trace_reader *reader) {
    reader->facts.device_count = reader->devices.count;
    reader->facts.devices = reader->devices.devices;
    reader->facts.foreign_lines = reader->files.leader->foreign_lines;
    reader->facts.first_foreign_line = reader->files.leader->first_foreign_line;
    reader->facts.other_device_count = reader->other_devices.count;
    reader->facts.other_devices = reader->other_devices.devices;
    reader->facts.completions = reader->reissues.completions;
    reader->facts.completions_without_issue = reader->reissues.completions_without_issue;
    reader->facts.issues_without_completion = reader->reissues.issues_without_completion;
    reader->facts.processes = reader->files.processes.names;
    reader->facts.process_count = reader->files.processes.count;
    reader->facts.device_names = reader->files.device_names.names;
    reader->facts.device_name_count = reader->files.device_names.count;
    reader->facts.lost_events = 0;
    for (size_t index = 0; index < reader->files.part_count; index++)
        reader->facts.lost_events += reader->files.parts[index].file.lost_events;
    return &reader->facts;
}
