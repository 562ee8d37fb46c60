/* Serves a file's bytes as a Network Block Device, and replies to each request when a model says that it is
 * done. */
#pragma once

#include "simulator/csrc/emulator/timing.h"

typedef struct nbd_server nbd_server;

enum { MAX_CLIENTS = 256, MAX_PAYLOAD_BYTES = 33554432, MAX_DESCRIPTION_BYTES = 256 };

/* The caller keeps what is named here, and closes it after the server. */
typedef struct {
    timing_settings timing;
    int listener;           /* or -1 */
    int backing_descriptor; /* at least as large as the export */
    bool syncs;             /* a flush also waits until the backing file is on its disk */
    uint64_t size_bytes;
    uint32_t preferred_block_bytes;
    bool is_rotational;
    const char *description;
    int64_t client_timeout_ns; /* for a client that holds up a message, in either direction */
} nbd_settings;

typedef struct {
    timing_totals timing;
    /* Known only of a client that awaits each reply: by how much its next request came before that was due.
     */
    int64_t early_sum_ns;
    uint64_t refused_requests, failed_requests;
    int backing_errno; /* of the first that failed */
    uint32_t clients;
    uint64_t connections, connections_refused, connections_stalled, connections_garbled;
} nbd_status;

nbd_server *nbd_server_open(const nbd_settings *settings, error_report *error);
void nbd_server_close(nbd_server *server);

/* Takes over a connected socket whose other end sends requests with no negotiation. Call it before running.
 */
bool nbd_server_adopt(nbd_server *server, int descriptor, error_report *error);

/* Serves until it is stopped. It then completes what it has begun, without waiting for the model's times. */
bool nbd_server_run(nbd_server *server, error_report *error);

/* These two may be called from another thread. The status is at most 20 ms old. */
void nbd_server_stop(nbd_server *server);
nbd_status nbd_server_status(nbd_server *server);

/* After running: how late the replies were. */
const histogram_bin *nbd_server_lateness(const nbd_server *server);
