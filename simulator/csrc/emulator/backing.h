/* The files that hold the drive's bytes. What the page cache can do is done at once, and the rest on threads.
 */
#pragma once

#include "common/csrc/error.h"
#include "common/csrc/fifo.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct backing backing;

typedef enum {
    BACKING_READ,
    BACKING_READ_SOME, /* at the end of the file, it lowers `size_bytes` */
    BACKING_WRITE,
    BACKING_TRIM,
    BACKING_ZERO,
    BACKING_ZERO_IN_PLACE, /* leaves no hole */
    BACKING_CLOSE,         /* which frees a deleted file, and so can be slow */
    BACKING_NOTHING
} backing_action;

typedef struct {
    fifo_link link;
    backing_action action;
    bool is_durable; /* it ends only once it, and all that ended before it began, is on the disk */
    bool syncs_metadata;
    int descriptor;
    uint8_t *data;
    uint64_t offset_bytes;
    uint32_t size_bytes;
    int failure_errno;
} backing_job;

/* It writes to the eventfd `wake_descriptor` when a job ends on a thread. */
backing *backing_open(int wake_descriptor, error_report *error);
/* Waits for the jobs that it has. */
void backing_close(backing *self);

/* True if the job has ended. Otherwise `backing_take_ended` gives it later. */
bool backing_start(backing *self, backing_job *job);
fifo backing_take_ended(backing *self);
/* Needs no system call, for a caller that polls. */
bool backing_has_ended(const backing *self);

/* Writes on the caller's thread, and returns 0 or an errno. */
int backing_write(int descriptor, const uint8_t *data, size_t size_bytes, uint64_t offset_bytes);
