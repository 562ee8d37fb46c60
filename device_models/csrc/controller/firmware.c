#include "device_models/csrc/controller/firmware.h"

#include <math.h>

static int64_t turn_of(double iops) {
    return iops > 0 ? nearest_ns(1e9 / iops) : 0;
}

void firmware_init(drive_firmware *self, const firmware_config *config, uint32_t unit_bytes, uint64_t seed) {
    self->fixed_ns[OP_READ] = config->read_ns;
    self->fixed_ns[OP_WRITE] = config->write_ns;
    self->fixed_ns[OP_DISCARD] = config->discard_ns;
    self->fixed_ns[OP_FLUSH] = config->flush_ns;
    self->turn_ns[OP_READ] = turn_of(config->read_iops);
    self->turn_ns[OP_WRITE] = turn_of(config->write_iops);
    self->sequential_turn_ns = turn_of(config->sequential_iops);
    self->config = *config;
    self->unit_bytes = unit_bytes;
    self->random = random_open(seed, STREAM_FIRMWARE);
    const double spreads[] = {[OP_READ] = config->read_variation, [OP_WRITE] = config->write_variation};
    for (size_t op = 0; op < COUNT_OF(spreads); op++) {
        self->varies[op] = spreads[op] > 0;
        if (self->varies[op])
            variation_init(&self->spreads[op], spreads[op], op == OP_WRITE ? config->write_fixed_share : 0);
    }
    self->is_plain = !self->varies[OP_READ] && !self->varies[OP_WRITE] && !self->sequential_turn_ns &&
                     !config->batch_ns && !config->gather_ns && !config->pause_ns && !config->merge_ns &&
                     !config->fua_ns && !config->merge_bytes_per_s;
    for (size_t index = 0; index < FIRMWARE_STREAMS; index++)
        self->streams[index].op = OP_KINDS;
}

void firmware_set_appends(drive_firmware *self, int64_t append_ns, double iops) {
    self->append_ns = append_ns;
    self->append_turn_ns = turn_of(iops);
    self->is_plain &= !append_ns && !self->append_turn_ns;
}

bool firmware_has_ceiling(const drive_firmware *self) {
    return self->turn_ns[OP_READ] || self->turn_ns[OP_WRITE] || self->processor.booked_ns;
}

static command_stream *stream_continued_by(drive_firmware *self, const block_request *request) {
    for (command_stream *stream = self->streams; stream < self->streams + FIRMWARE_STREAMS; stream++)
        if (stream->next_bytes == request->offset_bytes && stream->op == request->op)
            return stream;
    return NULL;
}

static uint64_t bytes_left_out(const drive_firmware *self, const block_request *write) {
    uint64_t mask = self->unit_bytes - 1;
    return (write->offset_bytes & mask) + (-(write->offset_bytes + write->size_bytes) & mask);
}

/* Commands that come before the last batch has begun join it. */
static int64_t wait_for_turn_ns(drive_firmware *self, int64_t turn_ns, int64_t now_ns) {
    if (self->config.batch_ns && now_ns >= self->batch_start_ns) {
        /* With a fixed time, a closed loop would fall into step with the batches, and never wait. */
        self->batch_ns = nearest_ns(-log1p(-random_share(&self->random)) * (double)self->config.batch_ns);
        self->batch_start_ns = wire_book(&self->processor, now_ns, self->batch_ns) - self->batch_ns;
    }
    return wire_book(&self->processor, now_ns, turn_ns) - turn_ns - self->batch_ns - now_ns;
}

static void pause_if_due(drive_firmware *self, const block_request *write, int64_t now_ns) {
    self->bytes_since_pause += write->size_bytes;
    uint64_t pauses = self->bytes_since_pause / self->config.pause_every_bytes;
    self->bytes_since_pause -= pauses * self->config.pause_every_bytes;
    wire_book(&self->processor, now_ns, (int64_t)pauses * self->config.pause_ns);
}

__attribute__((noinline)) int64_t firmware_run_in_detail(drive_firmware *self, const block_request *request,
                                                         int64_t now_ns) {
    const firmware_config *config = &self->config;
    command_stream *stream = stream_continued_by(self, request);
    double turn_ns =
        (double)(stream && self->sequential_turn_ns ? self->sequential_turn_ns : self->turn_ns[request->op]);
    double fixed_ns = (double)self->fixed_ns[request->op];
    if (UNLIKELY(request->flags & REQUEST_APPEND)) {
        turn_ns = self->append_turn_ns ? (double)self->append_turn_ns : turn_ns;
        fixed_ns += (double)self->append_ns;
    }
    uint64_t missing_bytes = request->op == OP_WRITE ? bytes_left_out(self, request) : 0;
    if (missing_bytes) {
        double copy_ns =
            config->merge_bytes_per_s ? (double)missing_bytes * 1e9 / (double)config->merge_bytes_per_s : 0;
        turn_ns = MAX(turn_ns, (double)config->merge_ns + copy_ns);
        fixed_ns += copy_ns;
    }
    if (request->op == OP_WRITE && config->pause_ns)
        pause_if_due(self, request, now_ns);
    double factor =
        self->varies[request->op] ? variation_draw(&self->spreads[request->op], &self->random) : 1;
    int64_t done_ns =
        now_ns + wait_for_turn_ns(self, nearest_ns(turn_ns * factor), now_ns) + nearest_ns(fixed_ns * factor);
    if (request->op == OP_WRITE && request->flags & REQUEST_FUA)
        done_ns += config->fua_ns;
    uint32_t others =
        config->gather_ns && request->op == OP_READ ? self->reads_of_queue[request->queue % MAX_QUEUES]++ : 0;
    if (stream) {
        /* A stream stays in order, or reading ahead would lose track of it. */
        done_ns = MAX(done_ns, stream->done_ns);
    } else {
        stream = &self->streams[self->streams_begun++ % FIRMWARE_STREAMS];
        if (others) {
            int64_t mean_ns = config->gather_ns * others;
            mean_ns = config->gather_limit_ns ? MIN(mean_ns, config->gather_limit_ns) : mean_ns;
            done_ns += nearest_ns(2 * random_share(&self->random) * (double)mean_ns);
        }
    }
    *stream = (command_stream){request->offset_bytes + request->size_bytes, done_ns, request->op};
    return done_ns;
}
