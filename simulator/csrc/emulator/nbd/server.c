/*
 * The event loop. It polls without sleeping while clients are active, because waking from sleep takes about
 * as long as a flash read.
 */
#include "common/csrc/clock.h"
#include "common/csrc/fail.h"
#include "simulator/csrc/emulator/nbd/serving.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { NS_PER_MS = 1000000, EVENTS_AT_ONCE = 32 };
enum { AWAKE_NS = 100 * NS_PER_MS, WAKE_EARLY_NS = 2 * NS_PER_MS, HOUSEKEEPING_NS = 20 * NS_PER_MS };
/* How long a stopping server waits for clients to take their last replies. */
enum { SHUTDOWN_TIMEOUT_NS = 1000 * NS_PER_MS };
enum { SOURCE_LISTENER = MAX_CLIENTS, SOURCE_WAKE };

static bool watch(nbd_server *server, int descriptor, uint32_t source) {
    return !epoll_ctl(server->poller, EPOLL_CTL_ADD, descriptor,
                      &(struct epoll_event){EPOLLIN, {.u32 = source}}) ||
           FAIL_ERRNO(&server->error, errno, "watch", "the server's socket");
}

nbd_server *nbd_server_open(const nbd_settings *settings, error_report *error) {
    nbd_server *server = allocate(1, sizeof *server, error);
    if (!server)
        return NULL;
    server->settings = *settings;
    server->keeper.settings = settings->timing;
    server->exchanges.record_bytes = sizeof(exchange);
    server->ignores_listener = true;
    pthread_mutex_init(&server->publishing, NULL);
    server->poller = epoll_create1(EPOLL_CLOEXEC);
    server->wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (server->poller < 0 || server->wake_descriptor < 0)
        report_errno(&server->error, errno, "start", "the server");
    else if (watch(server, server->wake_descriptor, SOURCE_WAKE))
        server->file = backing_open(server->wake_descriptor, &server->error);
    if (server->file) {
        server->published.timing.time_ns = monotonic_ns();
        return server;
    }
    FAIL_FROM(error, &server->error);
    nbd_server_close(server);
    return NULL;
}

/* The backing file's threads go first, since they may be using a client's buffers. */
static void close_clients(nbd_server *server) {
    backing_close(server->file);
    server->file = NULL;
    while (server->client_limit)
        connection_free(server->clients[server->client_limit - 1]);
}

void nbd_server_close(nbd_server *server) {
    close_clients(server);
    if (server->poller >= 0)
        close(server->poller);
    if (server->wake_descriptor >= 0)
        close(server->wake_descriptor);
    timekeeper_free(&server->keeper);
    slab_free(&server->exchanges);
    payload_pool_free(&server->payloads);
    free(server);
}

bool nbd_server_adopt(nbd_server *server, int descriptor, error_report *error) {
    return connection_open(server, descriptor, PHASE_REQUESTS) ||
           FAIL(error, ERROR_SYSTEM, "cannot take another client");
}

void nbd_server_stop(nbd_server *server) {
    __atomic_store_n(&server->stop_asked, 1, __ATOMIC_RELAXED);
    eventfd_write(server->wake_descriptor, 1);
}

nbd_status nbd_server_status(nbd_server *server) {
    pthread_mutex_lock(&server->publishing);
    nbd_status status = server->published;
    pthread_mutex_unlock(&server->publishing);
    return status;
}

const histogram_bin *nbd_server_lateness(const nbd_server *server) {
    return server->keeper.lateness;
}

static void publish_status(nbd_server *server) {
    nbd_status status = server->status;
    status.timing = timekeeper_totals(&server->keeper);
    pthread_mutex_lock(&server->publishing);
    server->published = status;
    pthread_mutex_unlock(&server->publishing);
}

static void ignore_listener(nbd_server *server) {
    if (!server->ignores_listener)
        epoll_ctl(server->poller, EPOLL_CTL_DEL, server->settings.listener, NULL);
    server->ignores_listener = true;
}

static void accept_client(nbd_server *server) {
    int descriptor = accept4(server->settings.listener, NULL, NULL, SOCK_CLOEXEC);
    connection *client = descriptor < 0 ? NULL : connection_open(server, descriptor, PHASE_GREETED);
    if (client)
        greet(client);
    /* With no descriptor to spare, the client waits for the next round of housekeeping. */
    else if (descriptor < 0 && errno != EAGAIN)
        ignore_listener(server);
}

static void do_housekeeping(nbd_server *server, int64_t now_ns) {
    for (uint32_t number = 0; number < server->client_limit; number++) {
        connection *client = server->clients[number];
        if (client && connection_is_awaited(client) &&
            now_ns - client->moved_ns > server->settings.client_timeout_ns) {
            server->status.connections_stalled++;
            connection_drop(client);
        }
    }
    if (server->ignores_listener && server->settings.listener >= 0 && !server->is_stopping)
        server->ignores_listener = !watch(server, server->settings.listener, SOURCE_LISTENER);
    publish_status(server);
}

static void handle(nbd_server *server, const struct epoll_event *ready) {
    if (ready->data.u32 == SOURCE_LISTENER) {
        accept_client(server);
    } else if (ready->data.u32 == SOURCE_WAKE) {
        eventfd_read(server->wake_descriptor, &(eventfd_t){0});
        take_backing_jobs(server);
    } else {
        connection *client = server->clients[ready->data.u32];
        if (client->is_blocked && ready->events & ~(uint32_t)EPOLLIN)
            connection_send(client);
        if (ready->events & ~(uint32_t)EPOLLOUT)
            connection_receive(client);
    }
}

/* The first in turn changes, so that none is always last in line for memory. */
static void review_clients(nbd_server *server) {
    server->has_released = false;
    server->arrival_ns = MAX(server->arrival_ns, server->looked_ns);
    uint32_t limit = server->client_limit, first = server->reviews++;
    for (uint32_t count = 0; count < limit; count++) {
        connection *client = server->clients[(first + count) % limit];
        if (client)
            connection_review(client);
    }
}

static int sleep_ms(const nbd_server *server, int64_t until_ns) {
    if (server->has_released || server->looked_ns - server->active_ns < AWAKE_NS)
        return 0;
    int64_t deadline_ns = next_deadline_ns(server);
    int64_t span_ns = MIN(deadline_ns - WAKE_EARLY_NS, until_ns + NS_PER_MS) - server->looked_ns;
    return (int)(MAX(span_ns, 0) / NS_PER_MS);
}

static void take_a_turn(nbd_server *server, int64_t wake_by_ns) {
    struct epoll_event ready[EVENTS_AT_ONCE];
    int timeout_ms = sleep_ms(server, wake_by_ns);
    int count = epoll_wait(server->poller, ready, EVENTS_AT_ONCE, timeout_ms);
    if (count < 0 && errno != EINTR)
        report_errno(&server->error, errno, "wait for", "clients");
    int64_t before_ns = server->looked_ns, now_ns = server->looked_ns = monotonic_ns();
    if (count > 0) {
        /* The data arrived since the last poll, so a wait for a busy server counts as lateness.
         */
        server->arrival_ns = timeout_ms ? now_ns : before_ns + (now_ns - before_ns) / 2;
        server->active_ns = now_ns;
    }
    for (int at = 0; at < count && server_is_well(server); at++)
        handle(server, &ready[at]);
    keep_time(server, count > 0 ? monotonic_ns() : now_ns);
    if (server->has_released)
        review_clients(server);
    else if (count <= 0)
        sched_yield();
}

static bool has_exchanges(const nbd_server *server) {
    return server->exchanges.in_use > 0;
}

bool nbd_server_run(nbd_server *server, error_report *error) {
    int64_t housekeeping_ns = server->looked_ns = monotonic_ns(), shutdown_ns = NEVER_NS;
    while (server_is_well(server) &&
           (!server->is_stopping || (has_exchanges(server) && server->looked_ns < shutdown_ns))) {
        if (server->looked_ns >= housekeeping_ns) {
            do_housekeeping(server, server->looked_ns);
            housekeeping_ns = server->looked_ns + HOUSEKEEPING_NS;
        }
        take_a_turn(server, housekeeping_ns);
        if (!server->is_stopping && __atomic_load_n(&server->stop_asked, __ATOMIC_RELAXED)) {
            server->is_stopping = true;
            ignore_listener(server);
            complete_all_now(server);
            shutdown_ns = monotonic_ns() + SHUTDOWN_TIMEOUT_NS;
        }
    }
    close_clients(server);
    publish_status(server);
    return server_is_well(server) || FAIL_FROM(error, &server->error);
}
