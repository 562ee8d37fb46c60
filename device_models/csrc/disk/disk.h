/* The hard disk. Its configuration mirrors a profile, whose schema explains each field and checks its range.
 */
#pragma once

#include "device_models/csrc/controller/config.h"
#include "device_models/csrc/device.h"

typedef enum { ORDER_SHORTEST_ACCESS, ORDER_SHORTEST_SEEK, ORDER_FIFO } disk_order;

typedef struct {
    double rpm;
    uint64_t outer_bytes_per_s, inner_bytes_per_s;
} platter_config;

typedef struct {
    int64_t track_ns, average_ns, full_ns, write_ns;
    disk_order order;
} seek_config;

typedef struct {
    uint64_t capacity_bytes;
    platter_config platter;
    seek_config seek;
    host_config host;
    firmware_config firmware;
    cache_config cache;
} disk_config;

device *disk_open(const disk_config *config, uint64_t seed, error_report *error);
