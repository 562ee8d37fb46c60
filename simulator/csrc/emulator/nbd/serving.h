/*
 * What the server's files share. One thread runs them all.
 *
 *   server.c        waits for sockets and for time
 *   connection.c    moves a client's bytes, and bounds what it holds
 *   negotiation.c   the handshake
 *   transmission.c  gives each request to the model and to the backing file, and replies when both are done
 *
 * A failure of the server itself goes into its `error`, and ends the run.
 */
#pragma once

#include "common/csrc/slab.h"
#include "simulator/csrc/emulator/backing.h"
#include "simulator/csrc/emulator/nbd/nbd_protocol.h"
#include "simulator/csrc/emulator/nbd/nbd_server.h"
#include "simulator/csrc/emulator/payload_pool.h"
#include "simulator/csrc/emulator/timekeeper.h"

#include <pthread.h>
#include <sys/queue.h>

enum { INPUT_BYTES = 1 << 16 };

typedef struct connection connection;

/* One message from a client, from its header until the reply has been sent. */
typedef struct exchange exchange;
struct exchange {
    fifo_link link;
    LIST_ENTRY(exchange) of_client;
    connection *client;
    uint8_t *payload;
    uint32_t payload_bytes;
    uint32_t kind; /* the option or the command */
    uint32_t error;
    /* The reply is the header, and then the start of the payload. */
    uint8_t header[NBD_REPLY_BYTES];
    uint32_t header_bytes, reply_payload_bytes;
    uint64_t cookie;
    uint32_t parts_in_model;
    bool awaits_time, awaits_data;
    timed_reply timing;
    backing_job job;
};

typedef enum { PHASE_GREETED, PHASE_OPTIONS, PHASE_REQUESTS, PHASE_ENDING } connection_phase;

struct connection {
    nbd_server *server;
    int descriptor; /* -1 once closed; the rest stays until the model and the backing file are done with it */
    uint16_t number;
    connection_phase phase;
    bool wants_padding;
    bool is_paused;   /* it may hold no more */
    bool is_blocked;  /* its socket takes no more */
    bool has_hung_up; /* it has gone, but what it sent is still carried out */
    bool awaits_sending;
    uint32_t watched_events;
    int64_t moved_ns; /* when it last gave or took a byte */
    int64_t awake_ns; /* its latest request, or reply that has a time to leave */
    int64_t due_ns;   /* when its latest reply should reach it */
    bool overlaps;    /* it has had several requests out at once */
    LIST_HEAD(, exchange) exchanges;
    uint32_t exchange_count;
    uint64_t held_bytes;
    exchange *receiving; /* without a payload, its data is skipped */
    uint32_t received_bytes, expected_bytes;
    fifo replies;
    uint32_t sent_bytes; /* of the first */
    uint32_t input_from, input_to;
    uint8_t input[INPUT_BYTES];
};

struct nbd_server {
    nbd_settings settings;
    error_report error;
    int poller, wake_descriptor;
    backing *file;
    payload_pool payloads;
    slab exchanges;
    connection *clients[MAX_CLIENTS]; /* by number */
    uint32_t client_limit;            /* no number reaches it */
    connection *to_send[MAX_CLIENTS];
    uint32_t to_send_count;
    bool has_released; /* a paused client may now go on, or an ending one be over */
    bool is_stopping, ignores_listener;
    uint32_t stop_asked;
    int64_t arrival_ns;           /* of what is being read */
    int64_t looked_ns, active_ns; /* the last poll of the sockets, and the last that found something */
    uint32_t reviews;
    nbd_status status, published;
    pthread_mutex_t publishing;
    timekeeper keeper;
};

static inline bool server_is_well(const nbd_server *server) {
    return server->error.kind == ERROR_NONE;
}

/* connection.c */

/* Closes the descriptor if it fails. */
connection *connection_open(nbd_server *server, int descriptor, connection_phase phase);
void connection_free(connection *client);
void connection_receive(connection *client);
void connection_send(connection *client);
/* Lets a paused client go on if it can, and frees one that is over. */
void connection_review(connection *client);
/* It reads no more, and closes once it has replied to the rest. */
void connection_end(connection *client);
/* The same, with no more replies. */
void connection_drop(connection *client);
void connection_drop_as_garbled(connection *client);
bool connection_is_awaited(const connection *client);

/* NULL if the client must first wait for memory, or the server has failed. */
exchange *exchange_begin(connection *client, uint32_t payload_bytes);
/* So many bytes follow the header. When they have come, the phase's function for that is called. */
void exchange_expect(exchange *self, uint32_t size_bytes);
void exchange_reply(exchange *self);
void send_replies(nbd_server *server);

/* negotiation.c. A function that takes a header returns false to be given it again later. */

void greet(connection *client);
bool take_client_flags(connection *client, const uint8_t *header);
bool take_option(connection *client, const uint8_t *header);
void on_option_received(exchange *option, uint32_t size_bytes);

/* transmission.c */

bool take_request(connection *client, const uint8_t *header);
void on_request_received(exchange *request);
/* For a write whose data will never come. */
void abandon_request(exchange *request);
void take_backing_jobs(nbd_server *server);
/* Runs the model, and sends the replies that are due. */
void keep_time(nbd_server *server, int64_t now_ns);
/* The same, but if the model has finished all that it was given, the replies may wait for those to the next
 * requests. The server then sets the pace, and gains by sending them together. */
void keep_time_between_requests(nbd_server *server, int64_t now_ns);
int64_t next_deadline_ns(const nbd_server *server);
void complete_all_now(nbd_server *server);
void note_reply_leaving(nbd_server *server, exchange *reply, int64_t now_ns);
