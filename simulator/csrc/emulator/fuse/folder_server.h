/* Serves a folder's files through FUSE, and replies to each request when a modelled file system on a live
 * drive has done it. */
#pragma once

#include "simulator/csrc/emulator/timing.h"

typedef struct folder_server folder_server;

enum { MAX_BACKGROUND_REQUESTS = 1024 };

/* The caller keeps what is named here, and closes it after the server. */
typedef struct {
    timing_settings timing;
    uint64_t most_descriptors;
    int64_t
        quick_trip_ns; /* what FUSE adds to a request that is answered at once, beyond the server's work */
    int folder_descriptor; /* that holds the bytes */
    bool shares_core;      /* with the program */
    bool syncs;            /* a sync also waits until the bytes are on the folder's own disk */
    uint64_t capacity_bytes;
    uint64_t dirty_background_bytes, dirty_most_bytes;
    int64_t dirty_expiry_ns;
} folder_settings;

typedef struct {
    timing_totals timing;
    uint64_t untimed_requests; /* that needed no drive, while nothing else did */
    int64_t untimed_work_ns;   /* that the server spent on those, up to 20 us for each */
    /* Up to the command's end. The first is on the drive's clock. */
    int64_t waiting_ns;      /* for which some request awaited the drive */
    int64_t held_ns;         /* that FUSE added, and for which the drive's clock stood still */
    int64_t crowded_ns;      /* that FUSE is estimated to have added while requests overlapped */
    int64_t command_ns;      /* when the command ended, on the drive's clock */
    uint64_t writes_in_turn; /* direct writes that waited in the kernel for another thread's to end */
    uint64_t syncs, refused_opens, refused_writes;
    uint64_t used_bytes, free_bytes, unsynced_bytes;
    uint64_t failed_requests; /* in the folder itself */
    int backing_errno;        /* of the first of those */
} folder_status;

/* False if libfuse 3 is not installed. */
bool libfuse_load(void);

folder_server *folder_server_open(const folder_settings *settings, error_report *error);
/* Unmount first. */
void folder_server_close(folder_server *server);

/* Before running: a range of a file that the folder already has. False if it does not fit, or on a failure.
 */
bool folder_server_add_data(folder_server *server, uint64_t device_number, uint64_t inode,
                            uint64_t offset_bytes, uint64_t size_bytes, error_report *error);
/* Such data lies below this address. */
uint64_t folder_server_data_end_bytes(const folder_server *server);

bool folder_server_mount(folder_server *server, const char *path, error_report *error);
/* Serves until it is stopped or unmounted, and then lets the model write what is left, without waiting. */
bool folder_server_run(folder_server *server, error_report *error);

/* An eventfd that is readable while some file is open for cached writes. */
int folder_server_writers_descriptor(const folder_server *server);

/* These four may be called from another thread. The status is at most 25 ms old. */
void folder_server_note_command_began(folder_server *server);
void folder_server_note_command_ended(folder_server *server);
void folder_server_stop(folder_server *server);
folder_status folder_server_status(folder_server *server);

/* After running: how late the replies were. */
const histogram_bin *folder_server_lateness(const folder_server *server);
