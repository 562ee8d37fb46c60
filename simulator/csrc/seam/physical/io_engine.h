/* One way of asking the kernel for asynchronous I/O. Requests are known by a slot number below the depth. */
#pragma once

#include "simulator/csrc/seam/backend_ops.h"

typedef struct {
    uint32_t slot;
    int64_t result;
} slot_result;

typedef struct {
    const char *name;
    /* NULL with errno set, if this kernel or container refuses. */
    void *(*open)(uint32_t depth);
    /* The request stays valid until it is collected. */
    void (*prepare)(void *engine, uint32_t slot, const io_request *request);
    /* Returns how many of the prepared requests started; fewer than `count` sets errno. */
    uint32_t (*start)(void *engine, uint32_t count);
    /* Takes one result: 1 if there was one, 0 if not and `wait` is false, -1 with errno set. */
    int (*collect)(void *engine, bool wait, slot_result *result);
    /* Returns the CPU time that threads of its own have used. */
    int64_t (*close)(void *engine);
} io_engine;

extern const io_engine URING_ENGINE, AIO_ENGINE, THREADS_ENGINE;

/* Tries the kind that is asked for, or for IO_ENGINE_AUTO each in turn, and sets the one that works. */
const io_engine *choose_io_engine(io_engine_kind *kind, error_report *error);
