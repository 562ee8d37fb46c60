/* The binary record of the Linux block tracer: `blk_io_trace` (version 7) and `blk_io_trace2` (version 8). */
#pragma once

#include <stdint.h>

enum { BLKTRACE_MAGIC = 0x65617400 };

enum { ACTION_QUEUE = 1, ACTION_REQUEUE = 6, ACTION_ISSUE = 7, ACTION_COMPLETE = 8 };

/* Bits of the action word. */
enum {
    CATEGORY_READ = 1 << 16,
    CATEGORY_WRITE = 1 << 17,
    CATEGORY_FLUSH = 1 << 18,
    CATEGORY_QUEUE = 1 << 20,
    CATEGORY_ISSUE = 1 << 22,
    CATEGORY_COMPLETE = 1 << 23,
    CATEGORY_PASSTHROUGH = 1 << 25,
    CATEGORY_NOTIFY = 1 << 26,
    /* Linux sets it on read-ahead. On a write, a flush or a discard, it marks one in the background. */
    CATEGORY_AHEAD = 1 << 27,
    CATEGORY_DISCARD = 1 << 29,
};
#define CATEGORY_FUA (UINT32_C(1) << 31)
/* Version 8 only. */
#define CATEGORY_ZONE_APPEND (UINT64_C(1) << 32)
#define CATEGORY_ZONE_RESET (UINT64_C(1) << 33)
#define CATEGORY_ZONE_RESET_ALL (UINT64_C(1) << 34)
#define CATEGORY_ZONE_FINISH (UINT64_C(1) << 35)
#define CATEGORY_ZONE_OPEN (UINT64_C(1) << 36)
#define CATEGORY_ZONE_CLOSE (UINT64_C(1) << 37)
#define CATEGORY_WRITE_ZEROES (UINT64_C(1) << 38)

typedef struct {
    uint32_t magic, sequence;
    uint64_t time_ns, sector;
    uint32_t size_bytes, action, pid, device, cpu;
    uint16_t error, payload_bytes;
} blktrace_record_v7;

typedef struct {
    uint32_t magic, sequence;
    uint64_t time_ns, sector;
    uint32_t size_bytes, pid;
    uint64_t action;
    uint32_t device, cpu;
    uint16_t error, payload_bytes;
    uint8_t padding[12];
} blktrace_record_v8;

_Static_assert(sizeof(blktrace_record_v7) == 48 && sizeof(blktrace_record_v8) == 64, "the kernel's sizes");
