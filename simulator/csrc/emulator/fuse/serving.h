/*
 * What the folder server's files share. One thread runs them all.
 *
 *   server.c      waits for requests and for time
 *   pacing.c      runs the model, sends each reply when it is due, and keeps the drive's clock
 *   nodes.c       the files that the kernel knows of, and their attributes
 *   names.c       directories, and changes to them
 *   data.c        open files
 *
 * Each request is carried out on the real folder, and then told to the model. A failure of the server itself
 * goes into its `error`, and ends the run.
 */
#pragma once

#include "simulator/csrc/emulator/backing.h"
#include "simulator/csrc/emulator/fuse/cpu_watch.h"
#include "simulator/csrc/emulator/fuse/folder_server.h"
#include "simulator/csrc/emulator/fuse/libfuse.h"
#include "simulator/csrc/emulator/fuse/threads.h"
#include "simulator/csrc/emulator/fuse/waker.h"
#include "simulator/csrc/emulator/payload_pool.h"
#include "simulator/csrc/emulator/timekeeper.h"
#include "simulator/csrc/file_system/file_system.h"

#include <dirent.h>
#include <pthread.h>

/* Nothing else can change the folder, so the kernel may keep what it is told. */
#define VALID_S 1e6
enum { MAX_FUSE_BYTES = 1 << 20 };

/* Its id for the kernel is its address. */
typedef struct node {
    keyed_link by_key;
    LIST_ENTRY(node) of_all;
    int descriptor; /* O_PATH */
    uint64_t lookups;
    uint32_t handles, direct_writes;
    bool is_unlinked;
    modelled_file *file;
    uint64_t refused_bytes;   /* of write-back, since a writer was last told */
    uint64_t free_at_refusal; /* one more than the clusters that were then free, or 0 */
    pid_t direct_writer;
    int64_t direct_write_ended_ns;
} node;

typedef struct handle {
    LIST_ENTRY(handle) of_all;
    int descriptor;
    bool writes, is_direct;
    DIR *listing;
    off_t listed_to;
} handle;

typedef enum { EXCHANGE_READ, EXCHANGE_WRITE, EXCHANGE_SYNC, EXCHANGE_CLOSE } exchange_kind;

/* A request that may have to wait for the model or for the folder. */
typedef struct {
    fs_operation operation;
    lf_request *request;
    exchange_kind kind;
    node *direct_target;
    bool is_timed, awaits_time, awaits_data;
    int64_t arrival_ns;
    uint32_t payload_bytes;
    timed_reply timing;
    backing_job job;
} exchange;

/* The drive's clock is the machine's, less `lag_ns`. */
typedef struct {
    int64_t began_ns, lag_ns;
    int64_t held_until_ns;     /* on the machine's clock: a request that comes sooner counts as coming then */
    int64_t owed_ns;           /* the part of the lag that a sync may make up for */
    uint32_t awaited, overdue; /* timed requests, and those of them that wait only for the folder */
    bool overlaps, is_syncing; /* of those since there were last none */
    uint32_t syncs;            /* among the awaited */
    bool was_always_syncing, syncs_in_background;
    int64_t waiting_since_ns, awake_ns, last_due_ns;
    /* Of overlapping requests, since the last look. */
    int64_t late_ns, latency_ns;
} pace;

struct folder_server {
    folder_settings settings;
    error_report error;
    lf_session *session;
    int device_descriptor, wake_descriptor, writers_descriptor;
    uint32_t cached_writers;
    uint8_t *input;
    backing *disk;
    file_system model;
    keyed_set nodes;
    LIST_HEAD(, node) all_nodes;
    LIST_HEAD(, handle) handles;
    node *root;
    slab exchanges;
    payload_pool payloads;
    thread_table threads;
    cpu_watch program;
    waker *waker;
    pace time;
    int64_t arrival_ns; /* of the request in hand, on the drive's clock */
    bool holds_program; /* it is answered at once, and the program waits for that */
    bool is_stopping, is_disconnected, has_command_begun, has_command_ended;
    uint32_t stop_asked;
    int64_t command_began_ns, command_ended_ns;
    fs_operation unmount;
    uint64_t handle_count;
    folder_status status, published;
    pthread_mutex_t publishing;
    timekeeper keeper;
};

static inline bool server_is_well(const folder_server *server) {
    return server->error.kind == ERROR_NONE;
}

/* It also notes who is asking. The kernel's own write-back has no thread. */
static inline folder_server *server_of(lf_request *request) {
    folder_server *server = libfuse.req_userdata(request);
    pid_t thread = libfuse.req_ctx(request)->thread;
    server->program.thread = thread ? thread : server->program.thread;
    return server;
}

static inline handle *handle_of(const lf_file *file) {
    return (handle *)(uintptr_t)file->handle; // NOLINT(performance-no-int-to-ptr)
}

/* pacing.c. Times that are passed in are on the machine's clock. */

/* Before a request is handled, and afterwards. */
void pace_note_arrival(folder_server *server, int64_t arrival_ns);
void pace_note_handled(folder_server *server, int64_t arrival_ns);
/* Runs the model, and sends the replies that are due. */
void pace_keep_time(folder_server *server, int64_t now_ns);
void pace_take_backing_jobs(folder_server *server);
/* Estimates what late replies have cost in the stretch since the last call. */
void pace_review(folder_server *server, int64_t span_ns);
void pace_begin_command(folder_server *server, int64_t began_ns);
void pace_end_command(folder_server *server, int64_t ended_ns);
/* Unmounts the model, and answers what is left. */
void pace_finish(folder_server *server);

void note_folder_failure(folder_server *server, int failure);
/* NULL after replying with an error. */
exchange *pace_begin_exchange(lf_request *request, exchange_kind kind, node *subject, uint32_t payload_bytes);
/* Once the model has its operation and its job is filled in. */
void pace_start_exchange(folder_server *server, exchange *self);

/* nodes.c */

typedef struct {
    char text[32];
} descriptor_path;

descriptor_path path_of(const node *self);
uint64_t key_of(uint64_t device_number, uint64_t inode);
node *node_of(folder_server *server, uint64_t id);
node *node_find(const folder_server *server, const struct stat *attributes);
/* False, with errno set, if only the spare descriptors are left. */
bool can_open_more(folder_server *server);
/* Counts a lookup of the name, and returns 0 or an errno. */
int node_look_up(folder_server *server, int directory, const char *name, lf_entry *entry);
void node_forget(folder_server *server, node *self, uint64_t lookups);
void nodes_close(folder_server *server);
/* Tells the program's next write that the drive is full, once enough write-back has been refused. */
void node_note_refused(folder_server *server, node *self, uint64_t size_bytes);
void add_node_operations(lf_operations *operations);

/* data.c */

/* Takes over the descriptor, and returns 0 or an errno. */
int handle_open(folder_server *server, node *subject, int descriptor, lf_file *file);
void handle_close(handle *self);
/* The flags with which to open the real file. */
int real_flags(int flags);
void add_data_operations(lf_operations *operations);

/* names.c */

void add_name_operations(lf_operations *operations);
