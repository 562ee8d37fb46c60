/*
 * The reader's pipeline: capture -> keep the chosen devices -> sort by time -> drop repeated issues -> keep
 * the chosen window and processes -> count and place on devices.
 */
#include "traces/csrc/reader.h"

#include "common/csrc/fail.h"
#include "traces/csrc/capture.h"
#include "traces/csrc/clock_watch.h"
#include "traces/csrc/device_table.h"
#include "traces/csrc/reissue_filter.h"
#include "traces/csrc/selection.h"
#include "traces/csrc/submitters.h"
#include "traces/csrc/time_sorter.h"

#include <stdlib.h>
#include <string.h>

enum { EVENTS_BETWEEN_CHECKS = 1 << 14, PREFETCH_EVENTS = 8 };

struct trace_reader {
    capture files;
    time_sorter sorter;
    reissue_filter reissues;
    device_table devices, other_devices;
    trace_facts facts;
    job_control *job;
    uint64_t events_read;
    submitter_log *submitters;
    selection only_devices, only_processes;
    int64_t first_ns[TRACE_REQUEUE + 1]; /* of each kind of event so far, chosen or not */
    int64_t start_ns, end_ns, window_origin_ns, origin_ns;
    clock_watch clock;
    block_request *peeked;
    request_detail *peeked_details;
    size_t peeked_count, peeked_taken;
    trace_assumptions assumed;
    bool assumes, filters_reissues, files_ended, window_ended, started, keeps_zone_commands;
};

static const char *name_of(const trace_reader *self) {
    return self->files.leader->input.source.name;
}

static bool is_on_chosen_device(trace_reader *self, const trace_event *seen) {
    const name_table *names = &self->files.device_names;
    return names->count > 1 ? selection_has_name(&self->only_devices, &names->names[seen->request.device])
                            : selection_has_number(&self->only_devices, seen->request.device);
}

static read_result read_event(trace_reader *self, trace_event *next, error_report *error) {
    for (;;) {
        if (UNLIKELY(++self->events_read % EVENTS_BETWEEN_CHECKS == 0)) {
            capture_report_progress(&self->files, self->job);
            if (!job_continues(self->job, error))
                return READ_FAILED;
        }
        read_result result = capture_next(&self->files, next, error);
        if (result != READ_EVENT)
            return result;
        if (UNLIKELY(is_zone_command(next->request.op)) && !self->keeps_zone_commands) {
            self->facts.zone_commands_left_out +=
                next->action == self->facts.counted &&
                (!self->only_devices.count || is_on_chosen_device(self, next));
            continue;
        }
        if (UNLIKELY(next->request.time_ns < self->first_ns[next->action]) && next->request.op != OP_KINDS)
            self->first_ns[next->action] = next->request.time_ns;
        if (next->request.op != OP_KINDS)
            clock_watch_note(&self->clock, next->request.time_ns, next->action == self->facts.counted);
        if (!self->only_devices.count || is_on_chosen_device(self, next))
            return READ_EVENT;
    }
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
    self->facts.zone_commands_left_out = 0;
    self->filters_reissues = best == TRACE_ISSUE;
    clock_watch_reset(&self->clock);
    return result != READ_FAILED && capture_rewind(&self->files, error);
}

/* Reads many events at a time, so that each stage's code and state stay in the caches. */
__attribute__((flatten)) __attribute__((noinline)) static bool fill_sorter(trace_reader *self,
                                                                           error_report *error) {
    while (sorter_count(&self->sorter) < SORT_WINDOW_EVENTS) {
        trace_event *next = sorter_room(&self->sorter);
        read_result result = read_event(self, next, error);
        self->files_ended = result == READ_END;
        if (result != READ_EVENT)
            return self->files_ended;
        if (self->filters_reissues)
            credit_submitter(self->submitters, next);
        bool counted = next->action == self->facts.counted;
        if (!counted && next->request.op != OP_KINDS)
            device_table_find(&self->other_devices, next->request.device);
        if (next->request.op == OP_KINDS)
            self->facts.without_data += counted;
        else if ((counted || (self->filters_reissues && next->action != TRACE_QUEUE)) &&
                 !sorter_push(&self->sorter, error))
            return false;
    }
    return true;
}

__attribute__((always_inline)) static inline read_result
next_distinct(trace_reader *self, block_request *request, request_detail *detail, error_report *error) {
    for (;;) {
        if (UNLIKELY(sorter_count(&self->sorter) <= SORT_REACH_EVENTS) && !self->files_ended &&
            !fill_sorter(self, error))
            return READ_FAILED;
        const trace_event *next = sorter_count(&self->sorter) ? sorter_pop(&self->sorter) : NULL;
        if (next && !self->filters_reissues) {
            *request = next->request;
            *detail = (request_detail){self->submitters ? -1 : next->latency_ns, next->process};
            return READ_EVENT;
        }
        if (next) {
            reissue_filter_prefetch(&self->reissues, &sorter_peek(&self->sorter, PREFETCH_EVENTS)->request);
            reissue_filter_push(&self->reissues, next);
            if (reissue_filter_count(&self->reissues) < REISSUE_WINDOW)
                continue;
        } else if (!reissue_filter_count(&self->reissues)) {
            return READ_END;
        }
        if (reissue_filter_pop(&self->reissues, request, detail))
            return READ_EVENT;
        self->facts.reissues++;
    }
}

static bool is_as_assumed(const trace_reader *self) {
    return self->devices.count == 1 && self->devices.devices->end_bytes <= self->assumed.end_bytes &&
           !(self->assumed.has_no_writes && self->facts.counts.requests[OP_WRITE]);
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
    facts->zeroings += !!(request->flags & REQUEST_ZEROES);
    facts->highest_handle = MAX(facts->highest_handle, request->handle);
    trace_device *device = device_table_find(&self->devices, request->device);
    if (UNLIKELY(!device))
        return FAIL_INPUT(error, "%s: names more than %d devices; check the columns of the trace",
                          name_of(self), MAX_TRACE_DEVICES);
    device->end_bytes = MAX(device->end_bytes, request->offset_bytes + (UNLIKELY(is_zone_command(request->op))
                                                                            ? SECTOR_BYTES
                                                                            : request->size_bytes));
    request->offset_bytes += device->base_bytes;
    return !self->assumes || is_as_assumed(self) ||
           FAIL_INPUT(error, "%s: does not go on as it began", name_of(self));
}

__attribute__((noinline)) static read_result next_chosen(trace_reader *self, block_request *request,
                                                         request_detail *detail, error_report *error) {
    while (!self->window_ended) {
        read_result result = next_distinct(self, request, detail, error);
        if (result != READ_EVENT)
            return result;
        bool is_chosen =
            !self->only_processes.count ||
            selection_has_name(&self->only_processes, &self->files.processes.names[detail->process]);
        if (UNLIKELY(self->window_origin_ns == INT64_MAX))
            self->window_origin_ns = self->first_ns[self->facts.counted];
        int64_t since_first_ns = MAX(request->time_ns - self->window_origin_ns, 0);
        bool is_past_end = self->end_ns && since_first_ns >= self->end_ns;
        /* The kernel's captures are in order. A table may be sorted by device, and so come back to the
         * window. */
        self->window_ended = is_past_end && self->files.leader->format->has_lifecycle;
        if (is_chosen && !is_past_end && since_first_ns >= self->start_ns)
            return READ_EVENT;
    }
    return READ_END;
}

/* A name that matches nothing is probably misspelt. */
static bool check_end(const trace_reader *self, error_report *error) {
    const char *device = selection_unmatched(&self->only_devices);
    const char *process = selection_unmatched(&self->only_processes);
    if (self->only_processes.count && self->files.processes.overflowed)
        return FAIL_INPUT(
            error, "%s: names over %d processes, which is too many for --only-process; narrow it with --end",
            name_of(self), MAX_TRACE_NAMES);
    if (device || process)
        return FAIL_INPUT(error,
                          "%s: has no request of the %s `%s`%s; `ssdtwin trace info` lists those that it has",
                          name_of(self), device ? "device" : "process", device ? device : process,
                          self->window_ended ? " before --end" : "");
    if (self->started)
        return true;
    if ((self->start_ns || self->end_ns) && self->first_ns[self->facts.counted] != INT64_MAX)
        return FAIL_INPUT(
            error, "%s: has no request between --start and --end; `ssdtwin trace info` gives its duration",
            name_of(self));
    const trace_findings *findings = &self->files.leader->findings;
    if (findings->foreign_lines && !self->files.leader->events)
        return FAIL_INPUT(
            error, "%s: none of its lines is a request in the format %s; check the file, and any %s",
            name_of(self), self->facts.format, self->files.leader->layout ? "--columns" : "--format");
    if (self->facts.without_data || self->facts.zone_commands_left_out || findings->without_op)
        return FAIL_INPUT(error, "%s: holds no reads, writes, discards or flushes, only events with no data",
                          name_of(self));
    return FAIL_INPUT(
        error, "%s: holds no reads, writes, discards or flushes; capture again while the device is in use%s",
        name_of(self), self->files.leader->format->has_lifecycle ? ", with issue events included" : "");
}

static size_t take_peeked(trace_reader *self, block_request *requests, request_detail *details,
                          size_t capacity) {
    size_t count = MIN(capacity, self->peeked_count - self->peeked_taken);
    if (!count)
        return 0;
    memcpy(requests, self->peeked + self->peeked_taken, count * sizeof *requests);
    if (details)
        memcpy(details, self->peeked_details + self->peeked_taken, count * sizeof *details);
    self->peeked_taken += count;
    return count;
}

__attribute__((flatten)) ptrdiff_t trace_read(trace_reader *reader, block_request *requests,
                                              request_detail *details, size_t capacity, error_report *error) {
    size_t count = take_peeked(reader, requests, details, capacity);
    bool takes_all = !reader->only_processes.count && !reader->start_ns && !reader->end_ns;
    for (; count < capacity; count++) {
        request_detail detail = {.latency_ns = -1};
        read_result result = takes_all ? next_distinct(reader, &requests[count], &detail, error)
                                       : next_chosen(reader, &requests[count], &detail, error);
        if (result == READ_END)
            return check_end(reader, error) ? (ptrdiff_t)count : -1;
        if (result == READ_FAILED || !account(reader, &requests[count], error))
            return -1;
        requests[count].flags |= detail.latency_ns < 0 ? REQUEST_UNTIMED : 0;
        if (details)
            details[count] = detail;
    }
    return (ptrdiff_t)count;
}

bool trace_peek(trace_reader *reader, size_t count, error_report *error) {
    reader->peeked = allocate(count, sizeof *reader->peeked, error);
    reader->peeked_details = allocate(count, sizeof *reader->peeked_details, error);
    if (!reader->peeked || !reader->peeked_details)
        return false;
    ptrdiff_t found = trace_read(reader, reader->peeked, reader->peeked_details, count, error);
    reader->peeked_count = (size_t)MAX(found, 0);
    return found >= 0;
}

void trace_assume(trace_reader *reader, const trace_assumptions *assumptions) {
    reader->assumed = *assumptions;
    reader->assumes = true;
}

static bool has_column(const line_layout *layout, column_role role) {
    return layout && layout->role_bits >> role & 1;
}

static bool prepare(trace_reader *self, const trace_options *options, error_report *error) {
    const trace_format *format = self->files.leader->format;
    self->facts = (trace_facts){.format = options->layout ? options->layout->name : format->name,
                                .tracer = self->files.leader->reading.tracer,
                                .has_device_numbers =
                                    format->has_lifecycle || has_column(options->layout, COLUMN_MAJOR)};
    if (!sorter_init(&self->sorter, error) || !device_table_init(&self->devices, error))
        return false;
    for (size_t index = 0; index < options->device_count; index++) {
        trace_device *device = device_table_find(&self->devices, options->devices[index].id);
        if (device)
            device->base_bytes = options->devices[index].base_bytes;
    }
    if (!format->has_lifecycle && !has_column(options->layout, COLUMN_ACTION))
        return true;
    self->submitters = allocate(1, sizeof *self->submitters, error);
    return self->submitters && device_table_init(&self->other_devices, error) &&
           choose_counted_action(self, error) && reissue_filter_init(&self->reissues, error);
}

trace_reader *trace_open(const trace_source *sources, size_t source_count, const trace_options *options,
                         job_control *job, error_report *error) {
    trace_reader *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (trace_reader){.job = job,
                           .only_devices = {options->only_devices, options->only_device_count, 0},
                           .only_processes = {options->only_processes, options->only_process_count, 0},
                           .first_ns = {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX},
                           .window_origin_ns = INT64_MAX,
                           .keeps_zone_commands = options->keeps_zone_commands,
                           .start_ns = options->start_ns,
                           .end_ns = options->end_ns};
    clock_watch_reset(&self->clock);
    if (capture_open(&self->files, sources, source_count, options, error) && prepare(self, options, error))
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
    free(reader->submitters);
    free(reader->peeked);
    free(reader->peeked_details);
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
    reader->facts.longest_step_back_ns = reader->sorter.longest_step_back_ns;
    reader->facts.has_unnamed_processes = reader->files.processes.overflowed;
    reader->facts.other_device_count = reader->other_devices.count;
    reader->facts.other_devices = reader->other_devices.devices;
    reader->facts.completions = reader->reissues.completions;
    reader->facts.completions_without_issue = reader->reissues.completions_without_issue;
    reader->facts.issues_without_completion = reader->reissues.issues_without_completion;
    reader->facts.processes = reader->files.processes.names;
    reader->facts.process_count = reader->files.processes.count;
    reader->facts.device_names = reader->files.device_names.names;
    reader->facts.device_name_count = reader->files.device_names.count;
    reader->facts.clock = &reader->clock.evidence;
    reader->facts.findings = reader->files.leader->findings;
    for (size_t index = 1; index < reader->files.part_count; index++)
        reader->facts.findings.lost_events += reader->files.parts[index].file.findings.lost_events;
    return &reader->facts;
}
