#include "common/csrc/clock.h"
#include "simulator/csrc/emulator/serving.h"

#include <errno.h>
#include <stddef.h>

enum { EXPECTED_READ_STEP_BYTES = 4096 };

typedef struct {
    uint16_t flags, command;
    uint64_t cookie, offset_bytes;
    uint32_t size_bytes;
} request_header;

static int64_t travel_ns(const nbd_server *server, uint32_t size_bytes) {
    return server->settings.round_trip_ns + nearest_ns(server->settings.reply_ns_per_byte * size_bytes);
}

static int64_t ahead_ns(const nbd_server *server) {
    return travel_ns(server, server->expected_read_bytes) + server->settings.slow_wake_ns;
}

static int64_t slow_wake_ns(const nbd_server *server, int64_t waited_ns) {
    int64_t span_ns = LONG_WAIT_NS - SHORT_WAIT_NS;
    return server->settings.slow_wake_ns * MIN(MAX(waited_ns - SHORT_WAIT_NS, 0), span_ns) / span_ns;
}

static void reply_if_ready(exchange *request) {
    if (request->awaits_time || request->awaits_data)
        return;
    uint8_t *out = request->header;
    nbd_put(&out, 4, NBD_REPLY_MAGIC);
    nbd_put(&out, 4, request->error);
    nbd_put(&out, 8, request->cookie);
    request->header_bytes = NBD_REPLY_BYTES;
    request->reply_payload_bytes =
        request->kind == NBD_CMD_READ && !request->error ? request->payload_bytes : 0;
    exchange_reply(request);
}

void note_reply_leaving(nbd_server *server, const exchange *reply, int64_t now_ns) {
    if (!reply->leave_ns || reply->error)
        return;
    int64_t late_ns = MAX(now_ns - reply->leave_ns, 0);
    histogram_add(server->lateness, (uint64_t)late_ns);
    server->status.replies_timed++;
    server->status.late_sum_ns += late_ns;
    server->status.late_max_ns = MAX(server->status.late_max_ns, late_ns);
    server->status.backing_wait_sum_ns += MIN(reply->backing_wait_ns, late_ns);
}

static void on_model_completion(nbd_server *server, const live_completion *done) {
    exchange *request = (exchange *)(uintptr_t)done->tag; // NOLINT(performance-no-int-to-ptr)
    if (--request->parts_in_model)
        return;
    request->leave_ns =
        done->due_ns - travel_ns(server, request->kind == NBD_CMD_READ ? request->payload_bytes : 0);
    connection *client = request->client;
    client->due_ns = done->due_ns;
    request->leave_ns -= slow_wake_ns(server, request->leave_ns - client->awake_ns);
    client->awake_ns = MAX(client->awake_ns, request->leave_ns);
    event_queue_push(&server->leaving, request->leave_ns, 0, request, &server->error);
}

static void run_model(nbd_server *server, int64_t now_ns, int64_t lead_ns) {
    live_completion done;
    while (server_is_well(server) && live_drive_advance(server->settings.model, now_ns, lead_ns, &done,
                                                        &server->error) == ADVANCE_COMPLETED)
        on_model_completion(server, &done);
}

static void release_due(nbd_server *server, int64_t until_ns) {
    while (server->leaving.count && event_queue_next_ns(&server->leaving) <= until_ns) {
        exchange *request = event_queue_pop(&server->leaving).subject;
        request->awaits_time = false;
        request->leave_ns = server->is_stopping ? 0 : request->leave_ns;
        reply_if_ready(request);
    }
    send_replies(server);
}

void keep_time(nbd_server *server, int64_t now_ns) {
    if (!server->is_stopping)
        run_model(server, now_ns, ahead_ns(server));
    release_due(server, now_ns);
}

int64_t next_deadline_ns(const nbd_server *server) {
    int64_t model_ns = live_drive_next_ns(server->settings.model, ahead_ns(server));
    return server->is_stopping ? NEVER_NS : MIN(model_ns, event_queue_next_ns(&server->leaving));
}

void complete_all_now(nbd_server *server) {
    live_drive *model = server->settings.model;
    live_completion done;
    while (live_drive_outstanding(model) && live_drive_skip_to_completion(model, &done, &server->error))
        on_model_completion(server, &done);
    release_due(server, NEVER_NS);
}

static void submit_part(exchange *request, const block_request *part) {
    nbd_server *server = request->client->server;
    run_model(server, part->time_ns, 0);
    if (server_is_well(server))
        live_drive_submit(server->settings.model, part, (uintptr_t)request, &server->error);
}

/* A drive works in sectors: it moves all that a request touches, and discards only those that it covers. */
static void submit_to_model(exchange *request, const request_header *asked) {
    nbd_server *server = request->client->server;
    uint64_t end_bytes = asked->offset_bytes + asked->size_bytes;
    bool covers_a_sector = round_up(asked->offset_bytes, SECTOR_BYTES) + SECTOR_BYTES <= end_bytes;
    bool zeroes_by_discarding =
        request->job.action == BACKING_ZERO && covers_a_sector && !server->settings.is_rotational;
    block_request part = {.time_ns = server->arrival_ns, .queue = request->client->number, .op = OP_WRITE};
    if (asked->command == NBD_CMD_READ)
        part.op = OP_READ;
    else if (asked->command == NBD_CMD_FLUSH)
        part.op = OP_FLUSH;
    else if (asked->command == NBD_CMD_TRIM || zeroes_by_discarding)
        part.op = OP_DISCARD;
    if (part.op == OP_DISCARD && !covers_a_sector)
        return;
    part.flags = part.op == OP_WRITE && asked->flags & NBD_CMD_FUA ? REQUEST_FUA : 0;
    uint64_t inwards_bytes = part.op == OP_DISCARD ? SECTOR_BYTES - 1 : 0;
    part.offset_bytes = (asked->offset_bytes + inwards_bytes) / SECTOR_BYTES * SECTOR_BYTES;
    end_bytes = round_up(end_bytes - inwards_bytes, SECTOR_BYTES);
    uint32_t parts = (uint32_t)MAX(divide_up(end_bytes - part.offset_bytes, MAX_TRANSFER_BYTES), 1);
    request->awaits_time = true;
    request->parts_in_model = parts;
    for (; parts--; part.offset_bytes += part.size_bytes) {
        part.size_bytes = MIN(end_bytes - part.offset_bytes, (uint64_t)MAX_TRANSFER_BYTES);
        submit_part(request, &part);
    }
}

static void on_data_done(exchange *request) {
    nbd_status *status = &request->client->server->status;
    int failure = request->job.failure_errno;
    if (failure) {
        request->error = failure == ENOSPC || failure == EDQUOT || failure == EFBIG ? NBD_ENOSPC : NBD_EIO;
        status->backing_errno = status->failed_requests++ ? status->backing_errno : failure;
    }
    request->awaits_data = false;
    reply_if_ready(request);
}

void take_backing_jobs(nbd_server *server) {
    fifo ended = backing_take_ended(server->file);
    int64_t now_ns = monotonic_ns();
    for (backing_job *job; (job = fifo_pop(&ended));) {
        exchange *request = (exchange *)((uint8_t *)job - offsetof(exchange, job));
        request->backing_wait_ns = request->leave_ns ? MAX(now_ns - request->leave_ns, 0) : 0;
        on_data_done(request);
    }
}

void on_request_received(exchange *request) {
    if (request->error || backing_start(request->client->server->file, &request->job))
        on_data_done(request);
}

void abandon_request(exchange *request) {
    request->error = request->error ? request->error : NBD_EINVAL;
    on_data_done(request);
}

static uint32_t refusal_of(const nbd_server *server, const request_header *asked) {
    uint16_t command = asked->command;
    bool has_payload = command == NBD_CMD_READ || command == NBD_CMD_WRITE;
    bool writes = command == NBD_CMD_WRITE || command == NBD_CMD_WRITE_ZEROES;
    uint64_t capacity_bytes = server->settings.size_bytes;
    if (server->is_stopping)
        return NBD_ESHUTDOWN;
    if (asked->flags & ~(NBD_CMD_FUA | (command == NBD_CMD_WRITE_ZEROES ? NBD_CMD_NO_HOLE : 0)))
        return NBD_EINVAL;
    if (command == NBD_CMD_FLUSH)
        return asked->offset_bytes || asked->size_bytes ? NBD_EINVAL : 0;
    if (!(has_payload || writes || command == NBD_CMD_TRIM) || !asked->size_bytes ||
        (has_payload && asked->size_bytes > MAX_PAYLOAD_BYTES))
        return NBD_EINVAL;
    if (asked->offset_bytes > capacity_bytes || asked->size_bytes > capacity_bytes - asked->offset_bytes)
        return writes ? NBD_ENOSPC : NBD_EINVAL;
    return 0;
}

static backing_job backing_job_for(const exchange *request, const request_header *asked) {
    static const backing_action ACTIONS[] = {[NBD_CMD_READ] = BACKING_READ,
                                             [NBD_CMD_WRITE] = BACKING_WRITE,
                                             [NBD_CMD_FLUSH] = BACKING_NOTHING,
                                             [NBD_CMD_TRIM] = BACKING_TRIM,
                                             [NBD_CMD_WRITE_ZEROES] = BACKING_ZERO};
    bool is_durable =
        asked->command == NBD_CMD_FLUSH || (asked->command != NBD_CMD_READ && asked->flags & NBD_CMD_FUA);
    return (backing_job){.action =
                             asked->flags & NBD_CMD_NO_HOLE ? BACKING_ZERO_IN_PLACE : ACTIONS[asked->command],
                         .is_durable = is_durable && request->client->server->settings.syncs,
                         .data = request->payload,
                         .offset_bytes = asked->offset_bytes,
                         .size_bytes = asked->size_bytes};
}

bool take_request(connection *client, const uint8_t *header) {
    nbd_server *server = client->server;
    if (nbd_take(&header, 4) != NBD_REQUEST_MAGIC) {
        connection_drop_as_garbled(client);
        return true;
    }
    request_header asked;
    asked.flags = (uint16_t)nbd_take(&header, 2);
    asked.command = (uint16_t)nbd_take(&header, 2);
    asked.cookie = nbd_take(&header, 8);
    asked.offset_bytes = nbd_take(&header, 8);
    asked.size_bytes = (uint32_t)nbd_take(&header, 4);
    if (asked.command == NBD_CMD_DISCONNECT)
        connection_end(client);
    if (asked.command == NBD_CMD_DISCONNECT || (asked.command == NBD_CMD_READ && client->has_hung_up))
        return true;
    uint32_t refusal = refusal_of(server, &asked);
    exchange *request =
        exchange_begin(client, !refusal && asked.command <= NBD_CMD_WRITE ? asked.size_bytes : 0);
    if (!request)
        return false;
    request->kind = asked.command;
    request->cookie = asked.cookie;
    request->error = refusal;
    request->awaits_data = true;
    server->status.refused_requests += refusal && !server->is_stopping;
    if (!refusal) {
        /* Large replies must leave sooner, but running far ahead for them would hold up small reads among
         * them. */
        if (asked.command == NBD_CMD_READ)
            server->expected_read_bytes =
                MIN(asked.size_bytes, 2 * server->expected_read_bytes + EXPECTED_READ_STEP_BYTES);
        client->awake_ns = MAX(client->awake_ns, server->arrival_ns);
        client->overlaps |= client->exchange_count > 1;
        server->status.early_sum_ns += client->overlaps ? 0 : MAX(client->due_ns - server->arrival_ns, 0);
        request->job = backing_job_for(request, &asked);
        /* A write begins at its header, since the model allows its own time for the data to arrive. */
        submit_to_model(request, &asked);
    }
    if (asked.command == NBD_CMD_WRITE)
        exchange_expect(request, asked.size_bytes);
    else
        on_request_received(request);
    return true;
}
