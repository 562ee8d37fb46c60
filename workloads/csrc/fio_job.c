/*
 * After a request come, in this order and where they are due: its write if it was a discard of `trimwrite`,
 * the think time, the end of the pass, a flush, and the next request. So a job never ends with the flush of
 * `fsync`.
 */
#include "workloads/csrc/fio_job.h"

#include "common/csrc/fail.h"
#include "workloads/csrc/fio_addresses.h"

#include <math.h>
#include <stdlib.h>

#define LONGEST_WAIT_NS 0x1p61

typedef struct {
    paced_source source;
    fio_job job;
    const device *drive;
    job_control *progress;
    fio_addresses addresses;
    random_stream mix_random, first_mix_random, rate_random;
    int64_t start_ns;
    double allowed_ns[FIO_DIRECTIONS]; /* by the rate, after the start */
    uint64_t passes, pass_bytes, total_bytes, total_requests, writes, requests_since_think;
    uint64_t bytes[FIO_DIRECTIONS];
    block_request discard;
    bool is_rated, has_ramped, owes_write, owes_think, owes_flush, pass_is_over, has_ended;
} fio_source;

static bool has_done_enough(const fio_source *self) {
    return self->total_bytes >= self->job.total_bytes || self->total_requests >= self->job.total_requests;
}

static request_op choose_op(fio_source *self, double now_ns) {
    const fio_job *job = &self->job;
    if (job->read_share == 0 || job->read_share == 1)
        return job->read_share == 1 ? OP_READ : job->other_op;
    request_op op = random_share(&self->mix_random) < job->read_share ? OP_READ : OP_WRITE;
    request_op other = op == OP_READ ? OP_WRITE : OP_READ;
    /* As in fio, a direction that its rate holds back gives its turn to the other. */
    return self->allowed_ns[op] > now_ns && self->allowed_ns[other] < self->allowed_ns[op] ? other : op;
}

/* Makes the request wait for its direction's rate, and returns how long that is. */
static double hold_to_the_rate(fio_source *self, paced_request *paced, double now_ns) {
    const fio_job *job = &self->job;
    request_op op = job->writes_each_discard ? OP_WRITE : paced->request.op;
    double wait_ns = fmin(fmax(self->allowed_ns[op] - now_ns, 0), LONGEST_WAIT_NS);
    if (wait_ns > 0) {
        paced->pause_ns = nearest_ns(wait_ns);
        if (job->drains_before_waiting)
            paced->most_outstanding = 0;
    }
    const fio_direction *direction = &job->directions[op];
    double gap_ns = direction->ns_per_request + direction->ns_per_byte * (double)paced->request.size_bytes;
    self->allowed_ns[op] += job->is_poisson ? -gap_ns * log1p(-random_share(&self->rate_random)) : gap_ns;
    return wait_ns;
}

/* What a job fell behind its rate during the ramp is not made up afterwards. */
static void end_the_ramp(fio_source *self) {
    self->has_ramped = true;
    for (size_t op = 0; op < FIO_DIRECTIONS; op++)
        self->allowed_ns[op] = fmax(self->allowed_ns[op], (double)self->job.ramp_ns);
}

static void note_a_request(fio_source *self, block_request *request) {
    const fio_job *job = &self->job;
    self->bytes[request->op] += request->size_bytes;
    if (job->think_ns && ++self->requests_since_think == job->requests_per_think) {
        self->requests_since_think = 0;
        self->owes_think = true;
    }
    if (request->op != OP_WRITE)
        return;
    request->flags = job->forces_writes ? REQUEST_FUA : 0;
    self->writes++;
    for (size_t kind = 0; kind < COUNT_OF(job->writes_per_flush); kind++)
        self->owes_flush |= job->writes_per_flush[kind] && self->writes % job->writes_per_flush[kind] == 0;
}

/* False if the pass has no room for another. */
static bool make_a_request(fio_source *self, paced_request *paced, double now_ns) {
    block_request *request = &paced->request;
    request->op = (uint8_t)choose_op(self, now_ns);
    if (!fio_addresses_next(&self->addresses, request))
        return false;
    double wait_ns = self->is_rated ? hold_to_the_rate(self, paced, now_ns) : 0;
    self->total_requests += self->has_ramped || now_ns + wait_ns + 0.5 >= (double)self->job.ramp_ns;
    self->total_bytes += request->size_bytes;
    self->pass_bytes += request->size_bytes;
    self->pass_is_over = self->pass_bytes >= self->job.pass_bytes || has_done_enough(self);
    if (self->job.writes_each_discard) {
        self->owes_write = true;
        self->discard = *request;
    }
    note_a_request(self, request);
    return true;
}

static void end_the_pass(fio_source *self) {
    self->has_ended = ++self->passes == self->job.passes || has_done_enough(self);
    self->pass_is_over = false;
    self->pass_bytes = 0;
    fio_addresses_begin_pass(&self->addresses);
    if (self->job.repeats_passes)
        self->mix_random = self->first_mix_random;
}

/* False at the end of the job. */
static bool next_step(fio_source *self, paced_request *paced, double now_ns) {
    const fio_job *job = &self->job;
    const paced_request flush = {.request = {.queue = job->queue, .op = OP_FLUSH},
                                 .most_outstanding = job->depth - 1};
    while (!self->has_ended) {
        *paced = flush;
        if (self->owes_think) {
            self->owes_think = false;
            *paced = (paced_request){.request = flush.request, .pause_ns = job->think_ns, .is_idle = true};
        } else if (self->owes_write) {
            self->owes_write = false;
            paced->request = self->discard;
            paced->request.op = OP_WRITE;
            paced->most_outstanding = job->waits_for_discards ? 0 : job->depth - 1;
            note_a_request(self, &paced->request);
        } else if (self->pass_is_over) {
            end_the_pass(self);
            if (!job->flushes_each_pass)
                continue;
            self->owes_flush = false;
            paced->most_outstanding = 0;
        } else if (self->owes_flush) {
            self->owes_flush = false;
        } else if (!make_a_request(self, paced, now_ns)) {
            self->pass_is_over = true;
            continue;
        }
        return true;
    }
    return false;
}

static ptrdiff_t fill(paced_source *source, paced_request *requests, size_t capacity, error_report *error) {
    (void)error;
    fio_source *self = (fio_source *)source;
    int64_t now_ns = MAX(device_now_ns(self->drive) - self->start_ns, 0);
    if (!self->has_ramped && now_ns >= self->job.ramp_ns)
        end_the_ramp(self);
    size_t count = 0;
    while (count < capacity && next_step(self, &requests[count], (double)now_ns))
        count++;
    if (self->progress)
        job_set_progress(self->progress,
                         fmax((double)self->total_bytes / (double)self->job.total_bytes,
                              (double)self->total_requests / (double)self->job.total_requests),
                         1);
    return (ptrdiff_t)count;
}

paced_source *fio_job_open(const fio_job *job, const device *drive, uint64_t seed, uint32_t job_number,
                           job_control *progress, error_report *error) {
    fio_source *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (fio_source){.source = {fill},
                         .job = *job,
                         .drive = drive,
                         .progress = progress,
                         .start_ns = device_now_ns(drive) + job->delay_ns};
    random_stream seeds = random_open(seed, (uint64_t)STREAM_SYNTHETIC_JOB + job_number);
    self->mix_random = self->first_mix_random = (random_stream){random_bits(&seeds)};
    self->rate_random = (random_stream){random_bits(&seeds)};
    fio_addresses_start(&self->addresses, &self->job, (random_stream){random_bits(&seeds)});
    for (size_t op = 0; op < FIO_DIRECTIONS; op++)
        self->is_rated |= job->directions[op].ns_per_request > 0 || job->directions[op].ns_per_byte > 0;
    return &self->source;
}

fio_job_totals fio_job_read_totals(const paced_source *source) {
    const fio_source *self = (const fio_source *)source;
    fio_job_totals totals = {.hottest_slot = self->addresses.hottest_slot};
    for (size_t op = 0; op < FIO_DIRECTIONS; op++)
        totals.bytes[op] = self->bytes[op];
    return totals;
}

void fio_job_close(paced_source *source) {
    free(source);
}
