#include "common/csrc/clock.h"
#include "simulator/csrc/emulator/nbd/serving.h"

#include <errno.h>
#include <stddef.h>

typedef struct {
    uint16_t flags, command;
    uint64_t cookie, offset_bytes;
    uint32_t size_bytes;
} request_header;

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

void note_reply_leaving(nbd_server *server, exchange *reply, int64_t now_ns) {
    if (!reply->error)
        timekeeper_note_leaving(&server->keeper, &reply->timing, now_ns, true, &server->error);
}

static void on_model_completion(nbd_server *server, const live_completion *done) {
    exchange *request = (exchange *)(uintptr_t)done->tag; // NOLINT(performance-no-int-to-ptr)
    if (--request->parts_in_model) {
        live_drive_trace_completion(server->settings.timing.model, done->receipt, done->due_ns,
                                    &server->error);
        return;
    }
    request->client->due_ns = done->due_ns;
    timekeeper_schedule(&server->keeper, &request->timing, done, &request->client->awake_ns, &server->error);
}

static void run_model(nbd_server *server, int64_t now_ns, int64_t lead_ns) {
    live_completion done;
    while (server_is_well(server) && live_drive_advance(server->settings.timing.model, now_ns, lead_ns, &done,
                                                        &server->error) == ADVANCE_COMPLETED)
        on_model_completion(server, &done);
}

static void release_due(nbd_server *server, int64_t until_ns) {
    for (timed_reply *due; (due = timekeeper_take_due(&server->keeper, until_ns));) {
        exchange *request = (exchange *)((uint8_t *)due - offsetof(exchange, timing));
        request->awaits_time = false;
        if (server->is_stopping)
            timekeeper_excuse(&server->keeper, due, &server->error);
        reply_if_ready(request);
    }
}

static void catch_up(nbd_server *server, int64_t now_ns) {
    if (!server->is_stopping)
        run_model(server, now_ns, timekeeper_ahead_ns(&server->keeper));
    release_due(server, now_ns);
}

void keep_time(nbd_server *server, int64_t now_ns) {
    catch_up(server, now_ns);
    send_replies(server);
}

void keep_time_between_requests(nbd_server *server, int64_t now_ns) {
    catch_up(server, now_ns);
    /* Large requests take longer, and the client should not sit idle meanwhile. */
    enum { MOST_HELD_NS = 60000 };
    if (live_drive_outstanding(server->settings.timing.model) || server->keeper.leaving.count ||
        now_ns - server->looked_ns > MOST_HELD_NS)
        send_replies(server);
}

int64_t next_deadline_ns(const nbd_server *server) {
    return server->is_stopping ? NEVER_NS : timekeeper_deadline_ns(&server->keeper);
}

void complete_all_now(nbd_server *server) {
    live_drive *model = server->settings.timing.model;
    live_completion done;
    while (live_drive_outstanding(model) && live_drive_skip_to_completion(model, &done, &server->error))
        on_model_completion(server, &done);
    release_due(server, NEVER_NS);
    send_replies(server);
}

static void submit_part(exchange *request, const block_request *part) {
    nbd_server *server = request->client->server;
    run_model(server, part->time_ns, 0);
    if (server_is_well(server))
        live_drive_submit(server->settings.timing.model, part, (uintptr_t)request, &server->error);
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
    live_drive_trace_arrival(server->settings.timing.model, server->arrival_ns);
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
        timekeeper_note_backing_done(&request->timing, now_ns);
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
                         .descriptor = request->client->server->settings.backing_descriptor,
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
        if (asked.command == NBD_CMD_READ) {
            request->timing.read_bytes = asked.size_bytes;
            timekeeper_expect_read(&server->keeper, asked.size_bytes);
        }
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
