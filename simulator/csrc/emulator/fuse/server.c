/*
 * The event loop. It polls without sleeping while the program is active, because waking from sleep takes
 * about as long as a flash read.
 */
#include "common/csrc/clock.h"
#include "common/csrc/fail.h"
#include "simulator/csrc/emulator/fuse/serving.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { AWAKE_NS = 100000000, HOUSEKEEPING_NS = 12000000 };
enum { INPUT_BYTES = MAX_FUSE_BYTES + 2 * BLOCK_BYTES, REQUESTS_AT_ONCE = 64 };

typedef struct {
    int64_t looked_ns, active_ns; /* the last look for a request, and the last that found one */
    int64_t reviewed_ns;
} loop_times;

static void on_init(void *server, lf_connection *connection) {
    (void)server;
    connection->want = connection->capable & (LF_CAP_ASYNC_READ | LF_CAP_ASYNC_DIO | LF_CAP_WRITEBACK_CACHE |
                                              LF_CAP_PARALLEL_DIROPS | LF_CAP_CACHE_SYMLINKS);
    connection->max_write = MAX_FUSE_BYTES;
    connection->max_background = connection->congestion_threshold = MAX_BACKGROUND_REQUESTS;
}

static bool open_root(folder_server *server) {
    lf_entry root;
    int failure = node_look_up(server, server->settings.folder_descriptor, ".", &root);
    server->root = failure ? NULL : node_of(server, root.node);
    return !failure || FAIL_ERRNO(&server->error, failure, "open", "the folder");
}

static void publish_status(folder_server *server) {
    folder_status status = server->status;
    const free_space *space = &server->model.space;
    status.timing = timekeeper_totals(&server->keeper);
    status.free_bytes = space->free_count * CLUSTER_BYTES;
    status.used_bytes = (space->end - space->first) * CLUSTER_BYTES - status.free_bytes;
    pthread_mutex_lock(&server->publishing);
    server->published = status;
    pthread_mutex_unlock(&server->publishing);
}

folder_server *folder_server_open(const folder_settings *settings, error_report *error) {
    folder_server *server = allocate(1, sizeof *server, error);
    if (!server)
        return NULL;
    server->settings = *settings;
    server->keeper.settings = settings->timing;
    server->exchanges.record_bytes = sizeof(exchange);
    pthread_mutex_init(&server->publishing, NULL);
    dirty_limits limits = {settings->dirty_background_bytes, settings->dirty_most_bytes,
                           settings->dirty_expiry_ns};
    server->wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    server->writers_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (server->wake_descriptor < 0 || server->writers_descriptor < 0)
        report_errno(&server->error, errno, "start", "the server");
    else if ((server->input = allocate(1, INPUT_BYTES, &server->error)) &&
             file_system_open(&server->model, settings->capacity_bytes, &limits, &server->error) &&
             open_root(server) && (server->waker = waker_open(&server->error)))
        server->disk = backing_open(server->wake_descriptor, &server->error);
    if (server->disk) {
        publish_status(server);
        return server;
    }
    FAIL_FROM(error, &server->error);
    folder_server_close(server);
    return NULL;
}

/* Whatever still uses the mount gets an error from here on. */
static void disconnect(folder_server *server) {
    if (!server->session)
        return;
    /* It only frees a name if the mount is gone. Otherwise it would unmount whatever is now at that path. */
    if (server->is_disconnected)
        libfuse.session_unmount(server->session);
    libfuse.session_destroy(server->session);
    server->session = NULL;
}

void folder_server_close(folder_server *server) {
    backing_close(server->disk);
    waker_close(server->waker);
    disconnect(server);
    while (!LIST_EMPTY(&server->handles))
        handle_close(LIST_FIRST(&server->handles)); // NOLINT(clang-analyzer-unix.Malloc)
    nodes_close(server);
    file_system_close(&server->model);
    if (server->wake_descriptor >= 0)
        close(server->wake_descriptor);
    if (server->writers_descriptor >= 0)
        close(server->writers_descriptor);
    timekeeper_free(&server->keeper);
    slab_free(&server->exchanges);
    payload_pool_free(&server->payloads);
    free(server->input);
    free(server);
}

bool folder_server_add_data(folder_server *server, uint64_t device_number, uint64_t inode,
                            uint64_t offset_bytes, uint64_t size_bytes, error_report *error) {
    modelled_file *file = file_hold(&server->model, key_of(device_number, inode));
    bool fits = file && offset_bytes + size_bytes <= MAX_FILE_BYTES &&
                file_add_existing(&server->model, file, offset_bytes, size_bytes);
    if (file)
        file_let_go(&server->model, file);
    return server_is_well(server) ? fits : FAIL_FROM(error, &server->error);
}

uint64_t folder_server_data_end_bytes(const folder_server *server) {
    return server->model.space.used_end * CLUSTER_BYTES;
}

bool folder_server_mount(folder_server *server, const char *path, error_report *error) {
    lf_operations operations = {.init = on_init};
    add_node_operations(&operations);
    add_name_operations(&operations);
    add_data_operations(&operations);
    char *words[] = {"ssdtwin", "-ofsname=ssdtwin,subtype=ssdtwin,noatime", NULL};
    lf_arguments arguments = {COUNT_OF(words) - 1, words, false};
    server->session = libfuse.session_new(&arguments, &operations, sizeof operations, server);
    libfuse.opt_free_args(&arguments);
    if (!server->session || libfuse.session_mount(server->session, path))
        return FAIL_INPUT(
            error,
            "%s: FUSE cannot mount it, for the reason above; choose a folder of your own, and in a "
            "container add --device /dev/fuse --cap-add SYS_ADMIN",
            path);
    server->device_descriptor = libfuse.session_fd(server->session);
    return !fcntl(server->device_descriptor, F_SETFL, O_NONBLOCK) ||
           FAIL_ERRNO(error, errno, "poll", "/dev/fuse");
}

int folder_server_writers_descriptor(const folder_server *server) {
    return server->writers_descriptor;
}

void folder_server_note_command_began(folder_server *server) {
    __atomic_store_n(&server->command_began_ns, monotonic_ns(), __ATOMIC_RELAXED);
    eventfd_write(server->wake_descriptor, 1);
}

void folder_server_note_command_ended(folder_server *server) {
    __atomic_store_n(&server->command_ended_ns, monotonic_ns(), __ATOMIC_RELAXED);
    eventfd_write(server->wake_descriptor, 1);
}

void folder_server_stop(folder_server *server) {
    __atomic_store_n(&server->stop_asked, 1, __ATOMIC_RELAXED);
    eventfd_write(server->wake_descriptor, 1);
}

folder_status folder_server_status(folder_server *server) {
    pthread_mutex_lock(&server->publishing);
    folder_status status = server->published;
    pthread_mutex_unlock(&server->publishing);
    return status;
}

const histogram_bin *folder_server_lateness(const folder_server *server) {
    return server->keeper.lateness;
}

static bool take_request(folder_server *server, loop_times *times) {
    int64_t before_ns = times->looked_ns, now_ns = times->looked_ns = monotonic_ns();
    ssize_t size_bytes = read(server->device_descriptor, server->input, INPUT_BYTES);
    if (size_bytes < 0) {
        server->is_disconnected = errno == ENODEV;
        /* The last of these is for a request that was withdrawn. */
        if (errno != ENODEV && errno != EAGAIN && errno != EINTR && errno != ENOENT)
            report_errno(&server->error, errno, "read", "/dev/fuse");
        return false;
    }
    /* It came since the last look, so a wait for a busy server counts as lateness. But on a shared core, it
     * is the program that has been running. */
    int64_t arrival_ns = server->settings.shares_core ? now_ns : before_ns + (now_ns - before_ns) / 2;
    times->active_ns = now_ns;
    pace_note_arrival(server, arrival_ns);
    libfuse.session_process_buf(server->session,
                                &(lf_buffer){.size_bytes = (size_t)size_bytes, .data = server->input});
    pace_note_handled(server, arrival_ns);
    return true;
}

static void wait_for_work(folder_server *server, loop_times *times) {
    if (server->time.awaited || times->looked_ns - times->active_ns < AWAKE_NS) {
        if (server->settings.shares_core)
            sched_yield();
        return;
    }
    waker_follow(server->waker, 0);
    struct pollfd sources[] = {{server->device_descriptor, POLLIN, 0}, {server->wake_descriptor, POLLIN, 0}};
    ppoll(sources, COUNT_OF(sources), &(struct timespec){.tv_nsec = HOUSEKEEPING_NS}, NULL);
    if (sources[1].revents)
        eventfd_read(server->wake_descriptor, &(eventfd_t){0});
    times->looked_ns = monotonic_ns();
}

/* Timed requests are all taken before any is answered, so that the model sees the program's queue depth. */
static void take_a_turn(folder_server *server, loop_times *times) {
    uint32_t taken = 0, awaited = server->time.awaited;
    for (bool goes_on = true; goes_on && take_request(server, times); taken++)
        goes_on =
            server->time.awaited > awaited + taken && taken < REQUESTS_AT_ONCE && server_is_well(server);
    if (backing_has_ended(server->disk))
        pace_take_backing_jobs(server);
    pace_keep_time(server, taken ? monotonic_ns() : times->looked_ns);
    if (taken || server->time.awaited < awaited)
        times->active_ns = times->looked_ns;
    else
        wait_for_work(server, times);
}

static void follow_the_command(folder_server *server, bool must_end) {
    int64_t began_ns = __atomic_load_n(&server->command_began_ns, __ATOMIC_RELAXED);
    if (!server->has_command_begun && (began_ns || must_end))
        pace_begin_command(server, began_ns ? began_ns : monotonic_ns());
    int64_t ended_ns = __atomic_load_n(&server->command_ended_ns, __ATOMIC_RELAXED);
    if (!server->has_command_ended && (ended_ns || must_end))
        pace_end_command(server, ended_ns ? ended_ns : monotonic_ns());
}

static void serve(folder_server *server) {
    int64_t now_ns = monotonic_ns();
    loop_times times = {now_ns, now_ns, now_ns};
    while (server_is_well(server) && !server->is_disconnected &&
           !__atomic_load_n(&server->stop_asked, __ATOMIC_RELAXED)) {
        follow_the_command(server, false);
        take_a_turn(server, &times);
        if (times.looked_ns - times.reviewed_ns >= HOUSEKEEPING_NS) {
            pace_review(server, times.looked_ns - times.reviewed_ns);
            times.reviewed_ns = times.looked_ns;
            publish_status(server);
        }
    }
    waker_follow(server->waker, 0);
    follow_the_command(server, true);
}

bool folder_server_run(folder_server *server, error_report *error) {
    /* The kernel has applied the program's umask, so this thread takes one of its own. */
    if (unshare(CLONE_FS)) {
        report_errno(&server->error, errno, "set", "the server's umask");
    } else {
        umask(0);
        serve(server);
    }
    libfuse.session_exit(server->session);
    pace_finish(server);
    while (server_is_well(server) && server->exchanges.in_use) {
        poll(&(struct pollfd){server->wake_descriptor, POLLIN, 0}, 1, 1);
        pace_take_backing_jobs(server);
    }
    publish_status(server);
    disconnect(server);
    return server_is_well(server) || FAIL_FROM(error, &server->error);
}
