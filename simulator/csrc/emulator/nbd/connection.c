#include "common/csrc/clock.h"
#include "common/csrc/fail.h"
#include "simulator/csrc/emulator/nbd/serving.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

/* A client is always allowed OWN_BYTES, so that others cannot starve it. */
enum { OWN_BYTES = 1 << 20, MAX_CLIENT_BYTES = 2 * MAX_PAYLOAD_BYTES, MAX_SHARED_BYTES = 256 << 20 };
enum { MAX_CLIENT_EXCHANGES = 4096, SOCKET_BUFFER_BYTES = 4 << 20 };
/* A longer copy would make other replies late. */
enum { SLICE_BYTES = 256 << 10, SLICE_REPLIES = 32 };

static void watch_as_needed(connection *client) {
    bool reads = client->phase != PHASE_ENDING && !client->is_paused;
    uint32_t events =
        client->descriptor < 0 ? 0 : (reads ? EPOLLIN : 0) | (client->is_blocked ? EPOLLOUT : 0);
    if (events == client->watched_events)
        return;
    /* A socket that is in the set with no events would still report a hang-up, again and again. */
    int change = !events ? EPOLL_CTL_DEL : client->watched_events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event wanted = {events, {.u32 = client->number}};
    if (client->descriptor >= 0 && epoll_ctl(client->server->poller, change, client->descriptor, &wanted))
        report_errno(&client->server->error, errno, "watch", "a client's socket");
    client->watched_events = events;
}

connection *connection_open(nbd_server *server, int descriptor, connection_phase phase) {
    uint16_t number = 0;
    while (number < MAX_CLIENTS && server->clients[number])
        number++;
    connection *client = number < MAX_CLIENTS ? allocate(1, sizeof *client, &server->error) : NULL;
    if (!client) {
        server->status.connections_refused++;
        close(descriptor);
        return NULL;
    }
    /* These two options only add speed, so their failure is ignored: a Unix socket refuses the second. */
    setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    client->server = server;
    client->descriptor = descriptor;
    client->number = number;
    client->phase = phase;
    client->moved_ns = monotonic_ns();
    server->clients[number] = client;
    server->client_limit = MAX(server->client_limit, number + 1U);
    server->status.clients++;
    server->status.connections++;
    watch_as_needed(client);
    return client;
}

exchange *exchange_begin(connection *client, uint32_t payload_bytes) {
    nbd_server *server = client->server;
    uint64_t room_bytes = payload_room_bytes(payload_bytes), held_bytes = client->held_bytes + room_bytes;
    if (client->exchange_count == MAX_CLIENT_EXCHANGES || held_bytes > MAX_CLIENT_BYTES ||
        (room_bytes && held_bytes > OWN_BYTES &&
         server->payloads.taken_bytes + room_bytes > MAX_SHARED_BYTES))
        return NULL;
    uint8_t *payload = payload_bytes ? payload_take(&server->payloads, payload_bytes, &server->error) : NULL;
    exchange *self = payload || !payload_bytes ? slab_take(&server->exchanges, &server->error) : NULL;
    if (!self) {
        payload_give(&server->payloads, payload, payload_bytes);
        return NULL;
    }
    *self = (exchange){.client = client, .payload = payload, .payload_bytes = payload_bytes};
    LIST_INSERT_HEAD(&client->exchanges, self, of_client);
    client->exchange_count++;
    client->held_bytes = held_bytes;
    return self;
}

static void end_exchange(exchange *self) {
    connection *client = self->client;
    nbd_server *server = client->server;
    timekeeper_excuse(&server->keeper, &self->timing, &server->error);
    LIST_REMOVE(self, of_client);
    client->exchange_count--;
    client->held_bytes -= payload_room_bytes(self->payload_bytes);
    payload_give(&server->payloads, self->payload, self->payload_bytes);
    slab_give(&server->exchanges, self);
    server->has_released = true;
}

static void close_socket(connection *client) {
    if (client->descriptor < 0)
        return;
    /* Closing alone leaves it in the set while a child that Python has forked holds a copy. */
    epoll_ctl(client->server->poller, EPOLL_CTL_DEL, client->descriptor, NULL);
    close(client->descriptor);
    client->descriptor = -1;
    client->server->status.clients--;
}

void connection_free(connection *client) {
    nbd_server *server = client->server;
    close_socket(client);
    while (!LIST_EMPTY(&client->exchanges))
        end_exchange(LIST_FIRST(&client->exchanges)); // NOLINT(clang-analyzer-unix.Malloc)
    server->clients[client->number] = NULL;
    while (server->client_limit && !server->clients[server->client_limit - 1])
        server->client_limit--;
    free(client);
}

static void go_deaf(connection *client) {
    client->has_hung_up = true;
    client->is_blocked = false;
    for (exchange *reply; (reply = fifo_pop(&client->replies));)
        end_exchange(reply);
}

void connection_end(connection *client) {
    exchange *unfinished = client->receiving;
    client->receiving = NULL;
    if (unfinished && client->phase == PHASE_REQUESTS)
        abandon_request(unfinished);
    else if (unfinished)
        end_exchange(unfinished);
    client->phase = PHASE_ENDING;
    client->is_paused = false;
    client->server->has_released = true;
    watch_as_needed(client);
}

void connection_drop(connection *client) {
    go_deaf(client);
    close_socket(client);
    connection_end(client);
}

void connection_drop_as_garbled(connection *client) {
    client->server->status.connections_garbled++;
    connection_drop(client);
}

bool connection_is_awaited(const connection *client) {
    bool owes_more = client->phase < PHASE_REQUESTS ||
                     (client->phase == PHASE_REQUESTS && client->input_to > client->input_from);
    return client->is_blocked || client->receiving || (owes_more && !client->is_paused);
}

void exchange_reply(exchange *self) {
    connection *client = self->client;
    if (client->has_hung_up) {
        end_exchange(self);
        return;
    }
    fifo_push(&client->replies, self);
    if (!client->awaits_sending && !client->is_blocked) {
        client->awaits_sending = true;
        client->server->to_send[client->server->to_send_count++] = client;
    }
}

void send_replies(nbd_server *server) {
    while (server->to_send_count) {
        connection *client = server->to_send[--server->to_send_count];
        client->awaits_sending = false;
        connection_send(client);
    }
}

static size_t gather_replies(const connection *client, struct iovec *parts) {
    size_t count = 0, skipped_bytes = client->sent_bytes, room_bytes = SLICE_BYTES;
    const exchange *reply = fifo_first(&client->replies);
    for (int taken = 0; reply && room_bytes && taken < SLICE_REPLIES; reply = fifo_next(reply), taken++) {
        struct iovec both[] = {{(void *)reply->header, reply->header_bytes},
                               {reply->payload, reply->reply_payload_bytes}};
        for (struct iovec *part = both; part < both + COUNT_OF(both); part++) {
            size_t from_byte = MIN(skipped_bytes, part->iov_len),
                   size_bytes = MIN(part->iov_len - from_byte, room_bytes);
            skipped_bytes -= from_byte;
            room_bytes -= size_bytes;
            if (size_bytes)
                parts[count++] = (struct iovec){(uint8_t *)part->iov_base + from_byte, size_bytes};
        }
    }
    return count;
}

static void note_sent(connection *client, size_t size_bytes, int64_t now_ns) {
    while (size_bytes) {
        exchange *reply = fifo_first(&client->replies);
        if (!client->sent_bytes)
            note_reply_leaving(client->server, reply, now_ns);
        uint32_t reply_bytes = reply->header_bytes + reply->reply_payload_bytes;
        uint32_t part_bytes = (uint32_t)MIN(size_bytes, (size_t)(reply_bytes - client->sent_bytes));
        size_bytes -= part_bytes;
        client->sent_bytes = (client->sent_bytes + part_bytes) % reply_bytes;
        if (!client->sent_bytes)
            end_exchange(fifo_pop(&client->replies));
    }
}

void connection_send(connection *client) {
    struct iovec parts[2 * SLICE_REPLIES];
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = gather_replies(client, parts)};
    if (!message.msg_iovlen)
        return;
    int64_t now_ns = monotonic_ns();
    ssize_t sent_bytes = sendmsg(client->descriptor, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent_bytes > 0 || !client->is_blocked)
        client->moved_ns = now_ns;
    if (sent_bytes >= 0)
        note_sent(client, (size_t)sent_bytes, now_ns);
    else if (errno != EAGAIN && errno != EINTR)
        go_deaf(client);
    client->is_blocked = fifo_first(&client->replies) != NULL;
    watch_as_needed(client);
}

void exchange_expect(exchange *self, uint32_t size_bytes) {
    connection *client = self->client;
    client->receiving = self;
    client->received_bytes = 0;
    client->expected_bytes = size_bytes;
}

/* False if more must come first. */
static bool take_payload(connection *client) {
    exchange *subject = client->receiving;
    uint32_t size_bytes =
        MIN(client->input_to - client->input_from, client->expected_bytes - client->received_bytes);
    if (subject->payload && client->expected_bytes <= subject->payload_bytes)
        memcpy(subject->payload + client->received_bytes, client->input + client->input_from, size_bytes);
    client->input_from += size_bytes;
    client->received_bytes += size_bytes;
    if (client->received_bytes < client->expected_bytes)
        return false;
    client->receiving = NULL;
    if (client->phase == PHASE_REQUESTS)
        on_request_received(subject);
    else
        on_option_received(subject, client->expected_bytes);
    return true;
}

static bool take_header(connection *client) {
    static const struct {
        uint32_t size_bytes;
        bool (*take)(connection *client, const uint8_t *header);
    } HEADERS[] = {[PHASE_GREETED] = {NBD_CLIENT_FLAGS_BYTES, take_client_flags},
                   [PHASE_OPTIONS] = {NBD_OPTION_BYTES, take_option},
                   [PHASE_REQUESTS] = {NBD_REQUEST_BYTES, take_request}};
    uint32_t size_bytes = HEADERS[client->phase].size_bytes;
    if (client->input_to - client->input_from < size_bytes)
        return false;
    client->is_paused = !HEADERS[client->phase].take(client, client->input + client->input_from);
    client->input_from += client->is_paused ? 0 : size_bytes;
    return !client->is_paused;
}

static void take_input(connection *client) {
    nbd_server *server = client->server;
    while (client->phase != PHASE_ENDING && server_is_well(server) &&
           (client->receiving ? take_payload(client) : take_header(client)))
        keep_time_between_requests(server, monotonic_ns());
    send_replies(server);
    watch_as_needed(client);
}

void connection_receive(connection *client) {
    if (client->phase == PHASE_ENDING || client->is_paused)
        return;
    client->input_to -= client->input_from;
    memmove(client->input, client->input + client->input_from, client->input_to);
    client->input_from = 0;
    /* The rest of a write goes straight to its buffer, and what follows it to the input. */
    const exchange *subject = client->receiving;
    bool is_direct = subject && subject->payload && client->expected_bytes <= subject->payload_bytes;
    uint32_t missing_bytes = is_direct ? client->expected_bytes - client->received_bytes : 0;
    struct iovec parts[] = {
        {is_direct ? subject->payload + client->received_bytes : NULL,
         MIN(missing_bytes, (uint32_t)SLICE_BYTES)},
        {client->input + client->input_to, missing_bytes > SLICE_BYTES ? 0 : INPUT_BYTES - client->input_to}};
    ssize_t size_bytes =
        recvmsg(client->descriptor, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_DONTWAIT);
    if (size_bytes < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size_bytes <= 0) {
        connection_end(client);
        return;
    }
    uint32_t direct_bytes = (uint32_t)MIN((size_t)size_bytes, parts[0].iov_len);
    client->received_bytes += direct_bytes;
    client->input_to += (uint32_t)size_bytes - direct_bytes;
    /* A client that takes no replies still times out, even if it keeps sending. */
    if (!client->is_blocked)
        client->moved_ns = client->server->arrival_ns;
    take_input(client);
}

void connection_review(connection *client) {
    if (client->is_paused) {
        if (!client->is_blocked)
            client->moved_ns = client->server->arrival_ns;
        take_input(client);
    }
    if (client->phase == PHASE_ENDING && !client->exchange_count && !client->awaits_sending)
        connection_free(client);
}
