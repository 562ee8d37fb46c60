/* The settings that every drive's controller has. They mirror a profile, whose schema explains and checks
 * them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { INTERFACE_NVME, INTERFACE_SATA } host_interface;
typedef enum { ARBITRATION_ROUND_ROBIN, ARBITRATION_WEIGHTED, ARBITRATION_PRIORITY } queue_arbitration;

enum { MAX_QUEUES = 256 };

typedef struct {
    host_interface interface;
    uint64_t bytes_per_s;       /* 0: unlimited */
    uint64_t write_bytes_per_s; /* 0: the same */
    int64_t command_ns;
    uint32_t queue_depth, queues;
    uint32_t fetch_limit; /* 0: unlimited */
    queue_arbitration arbitration;
    uint32_t weights[MAX_QUEUES];
    uint32_t max_transfer_bytes; /* 0: unlimited */
} host_config;

typedef struct {
    int64_t read_ns, write_ns, flush_ns, fua_ns, discard_ns;
    double read_iops, write_iops; /* 0: unlimited */
    double sequential_iops;       /* 0: as for other commands */
    double read_variation, write_variation, write_fixed_share;
    int64_t batch_ns, gather_ns, gather_limit_ns, merge_ns, pause_ns;
    uint64_t pause_every_bytes;
    uint64_t merge_bytes_per_s; /* 0: unlimited */
} firmware_config;

typedef struct {
    uint64_t size_bytes; /* 0: no write cache */
    bool durable;
    uint32_t read_ahead_bytes;
    bool blocks_reads;
} cache_config;
