#include "traces/csrc/describing/workload.h"

#include "common/csrc/event_queue.h"
#include "common/csrc/fail.h"
#include "common/csrc/random.h"
#include "traces/csrc/describing/arrivals.h"
#include "traces/csrc/describing/footprint.h"
#include "traces/csrc/describing/handover.h"
#include "traces/csrc/describing/surveyed_values.h"
#include "traces/csrc/device_table.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { PREFETCH_REQUESTS = 16 };

typedef struct {
    workload_survey *survey;
    device_table places;
    size_t process_capacity;
    footprint blocks;
    event_queue completions; /* each of a device */
} surveyor;

/* The reader has refused a trace with more devices than the table holds. */
static uint32_t place_of(surveyor *self, uint32_t id) {
    const trace_device *device = device_table_find(&self->places, id);
    assert(device);
    uint32_t place = (uint32_t)(device - self->places.devices);
    if (UNLIKELY(place == self->survey->device_count)) {
        surveyed_device *added = &self->survey->devices[self->survey->device_count++];
        added->id = id;
        memset(added->recent_ends_bytes, 0xff, sizeof added->recent_ends_bytes);
    }
    return place;
}

static group_totals *process_numbered(surveyor *self, uint32_t number, error_report *error) {
    workload_survey *survey = self->survey;
    while (UNLIKELY(number >= survey->process_count)) {
        if (survey->process_count == self->process_capacity) {
            group_totals *larger = enlarge(survey->processes, &self->process_capacity, sizeof *larger, error);
            if (!larger)
                return NULL;
            survey->processes = larger;
        }
        survey->processes[survey->process_count++] = (group_totals){0};
    }
    return &survey->processes[number];
}

static void count_in_group(group_totals *group, const block_request *request, int64_t latency_ns) {
    group->counts.requests[request->op]++;
    group->counts.bytes[request->op] += request->size_bytes;
    group->timed += latency_ns >= 0;
    group->latency_sum_ns += (double)MAX(latency_ns, 0);
}

/* Comes before the read or write is counted on its device. */
static void follow_position(workload_survey *survey, surveyed_device *device, group_totals *process,
                            const block_request *request) {
    uint64_t earlier = device->totals.counts.requests[OP_READ] + device->totals.counts.requests[OP_WRITE];
    uint64_t start_bytes = request->offset_bytes, *ends_bytes = device->recent_ends_bytes;
    if (earlier) {
        uint64_t last_end_bytes = ends_bytes[(earlier - 1) % RECENT_TRANSFERS];
        uint64_t seek_bytes = (uint64_t)llabs((int64_t)(start_bytes - last_end_bytes));
        bool continues = false;
        for (int index = 0; index < RECENT_TRANSFERS; index++)
            continues |= ends_bytes[index] == start_bytes;
        survey->continuing += continues;
        survey->backward_seeks += start_bytes < last_end_bytes;
        survey->successors[request->op]++;
        survey->sequential[request->op] += !seek_bytes;
        device->totals.successors++;
        device->totals.sequential += !seek_bytes;
        process->successors++;
        process->sequential += !seek_bytes;
        device->seek_sum_bytes += (double)(int64_t)seek_bytes;
        if (seek_bytes)
            survey_value(&survey->seeks_bytes, seek_bytes);
    }
    ends_bytes[earlier % RECENT_TRANSFERS] = start_bytes + request->size_bytes;
    survey->unaligned += (start_bytes | request->size_bytes) % FOOTPRINT_BLOCK_BYTES != 0;
}

/* A request that completes at the instant of another's issue has left by then. */
static bool follow_depth(surveyor *self, surveyed_device *device, int64_t now_ns, int64_t latency_ns,
                         error_report *error) {
    workload_survey *survey = self->survey;
    if (UNLIKELY(!survey->depths.max))
        survey->first_timed_ns = now_ns;
    int64_t completion_ns = now_ns + MIN(latency_ns, NEVER_NS - 1 - now_ns);
    survey->busy_ns += MAX(completion_ns - MAX(now_ns, survey->last_completion_ns), 0);
    survey->last_completion_ns = MAX(survey->last_completion_ns, completion_ns);
    while (event_queue_next_ns(&self->completions) <= now_ns)
        ((surveyed_device *)event_queue_pop(&self->completions).subject)->in_flight--;
    survey->is_too_deep |= self->completions.count == MAX_IN_FLIGHT;
    if (UNLIKELY(survey->is_too_deep))
        return true;
    device->in_flight++;
    device->max_in_flight = MAX(device->max_in_flight, device->in_flight);
    survey_value(&survey->depths, self->completions.count + 1);
    return event_queue_push(&self->completions, completion_ns, 0, device, error);
}

/* By a hash, because every Nth request would show only one phase of a periodic load. */
static bool is_sampled(const workload_survey *survey, uint64_t number) {
    return !(mix_bits(number) & ((UINT64_C(1) << survey->sample_shift) - 1));
}

static void sample_request(workload_survey *survey, const block_request *request) {
    if (!is_sampled(survey, survey->requests))
        return;
    survey->sample[survey->sample_count++] =
        (sampled_request){survey->requests,    request->time_ns, request->offset_bytes,
                          request->size_bytes, request->device,  request->op};
    while (survey->sample_count == SAMPLED_REQUESTS) {
        survey->sample_shift++;
        survey->sample_count = 0;
        for (size_t index = 0; index < SAMPLED_REQUESTS; index++)
            if (is_sampled(survey, survey->sample[index].number))
                survey->sample[survey->sample_count++] = survey->sample[index];
    }
}

static bool survey_request(surveyor *self, const block_request *request, request_detail detail,
                           uint32_t place, error_report *error) {
    workload_survey *survey = self->survey;
    surveyed_device *device = &survey->devices[place];
    group_totals *process = process_numbered(self, detail.process, error);
    if (!process)
        return false;
    if (request->op <= OP_WRITE) {
        follow_position(survey, device, process, request);
        if (!footprint_add(&self->blocks, request, place, error))
            return false;
    }
    if (request->op != OP_FLUSH) {
        survey_value(&survey->sizes_bytes[request->op], request->size_bytes);
        sample_request(survey, request);
    }
    bool is_timed = detail.latency_ns >= 0;
    if (is_timed) {
        survey_value(&survey->latencies_ns[request->op], (uint64_t)detail.latency_ns);
        if (!follow_depth(self, device, request->time_ns, detail.latency_ns, error))
            return false;
    }
    count_in_group(&device->totals, request, detail.latency_ns);
    count_in_group(process, request, detail.latency_ns);
    survey->preflushes += !!(request->flags & REQUEST_PREFLUSH);
    survey->fuas += !!(request->flags & REQUEST_FUA);
    arrivals_add(&survey->arrivals, request, !survey->requests++,
                 is_timed ? (uint32_t)self->completions.count : 0);
    return true;
}

static bool survey_batch(void *context, const block_request *requests, const request_detail *details,
                         size_t count, error_report *error) {
    surveyor *self = context;
    /* A request's place is found, and its footprint's slots prefetched, some turns before it is surveyed. */
    uint32_t places[PREFETCH_REQUESTS];
    for (size_t ahead = 0; ahead < count + PREFETCH_REQUESTS; ahead++) {
        uint32_t *place = &places[ahead % PREFETCH_REQUESTS];
        size_t at = ahead - PREFETCH_REQUESTS;
        if (ahead >= PREFETCH_REQUESTS && !survey_request(self, &requests[at], details[at], *place, error))
            return false;
        if (ahead >= count)
            continue;
        *place = place_of(self, requests[ahead].device);
        if (requests[ahead].op <= OP_WRITE)
            footprint_prefetch(&self->blocks, &requests[ahead], *place);
    }
    return true;
}

workload_survey *workload_survey_of(trace_reader *reader, error_report *error) {
    surveyor self = {.survey = allocate(1, sizeof *self.survey, error)};
    if (!self.survey)
        return NULL;
    arrivals_begin(&self.survey->arrivals);
    /* Room for all, so that completions can point at them. Pages that are not touched cost nothing. */
    self.survey->devices = allocate(MAX_TRACE_DEVICES, sizeof *self.survey->devices, error);
    bool surveyed = self.survey->devices && device_table_init(&self.places, error) &&
                    footprint_init(&self.blocks, error) &&
                    trace_hand_over(reader, survey_batch, &self, error);
    if (surveyed) {
        arrivals_end(&self.survey->arrivals);
        footprint_total(&self.blocks, self.survey);
    }
    device_table_free(&self.places);
    footprint_free(&self.blocks);
    event_queue_free(&self.completions);
    if (surveyed)
        return self.survey;
    workload_survey_free(self.survey);
    return NULL;
}

void workload_survey_free(workload_survey *survey) {
    free(survey->devices);
    free(survey->processes);
    free(survey);
}
