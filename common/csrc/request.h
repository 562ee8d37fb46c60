/* The one record that traces, generators and devices share. */
#pragma once

#include "common/csrc/error.h"

#include <stddef.h>
#include <stdint.h>

/* A zone command has the start of its zone as its offset, and no size. */
typedef enum {
    OP_READ,
    OP_WRITE,
    OP_DISCARD,
    OP_FLUSH,
    OP_ZONE_RESET,
    OP_ZONE_FINISH,
    OP_ZONE_OPEN,
    OP_ZONE_CLOSE,
    OP_KINDS
} request_op;

/* How a command ended, by NVMe's names. Only a zoned drive fails any. */
typedef enum {
    STATUS_SUCCESS,
    STATUS_INVALID_OPCODE,
    STATUS_INVALID_FIELD,
    STATUS_ZONE_BOUNDARY_ERROR,
    STATUS_ZONE_IS_FULL,
    STATUS_ZONE_INVALID_WRITE,
    STATUS_TOO_MANY_ACTIVE_ZONES,
    STATUS_TOO_MANY_OPEN_ZONES,
    STATUS_INVALID_ZONE_STATE_TRANSITION,
    STATUS_KINDS
} command_status;

enum { REQUEST_PREFLUSH = 1, REQUEST_FUA = 2 };
/* A discard that stands for a write-zeroes command, which flash serves by unmapping the range. */
enum { REQUEST_ZEROES = 4 };
/* A write to the start of a zone, which a zoned drive puts at that zone's write pointer. */
enum { REQUEST_APPEND = 8 };
/* A zone command for every zone that can take it: NVMe's Select All. */
enum { REQUEST_ALL_ZONES = 16 };
/* Nothing waits for it, as for write-back. A replay with think times does not either. */
enum { REQUEST_BACKGROUND = 32 };
/* A driver issues such a request, but leaves it out of the results. */
enum { REQUEST_WARM_UP = 64 };
enum { SECTOR_BYTES = 512, MAX_TRANSFER_BYTES = 1073741824 };

typedef struct {
    int64_t time_ns;
    uint64_t offset_bytes;
    uint64_t size_bytes;
    uint32_t device;
    uint32_t handle;       /* a write's placement handle; 0 is the drive's default */
    uint32_t page_padding; /* a driver's note of what it added on either side, to reach whole pages */
    uint16_t queue;        /* the job or the CPU that sent it, which picks its submission queue */
    uint8_t op;
    uint8_t flags;
} block_request;

/* Where a modelled request spent its time. The parts sum to its latency. */
typedef enum {
    PART_HOST,
    PART_QUEUE,
    PART_FIRMWARE,
    PART_LINK,
    PART_CHANNEL,
    PART_FLASH,
    PART_GC,
    PART_SEEK,
    PART_ROTATION,
    PART_MEDIA
} latency_part;

enum { LATENCY_PARTS = 10 };

typedef struct {
    uint64_t requests[OP_KINDS];
    uint64_t bytes[OP_KINDS];
} request_counts;

typedef struct request_source request_source;
struct request_source {
    /* Writes up to `capacity` requests and returns how many: 0 at the end, -1 on failure. */
    ptrdiff_t (*fill)(request_source *self, block_request *requests, size_t capacity, error_report *error);
};
