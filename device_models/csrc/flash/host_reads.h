/* The host's read commands. Each part goes to the host link as soon as it is ready. */
#pragma once

#include "device_models/csrc/flash/read_ahead.h"

typedef struct {
    read_client client;
    controller *front;
    const write_buffer *buffer;
    map_cache *map_cache; /* NULL if the whole map is in memory */
    read_ahead *ahead;    /* NULL without read-ahead */
} host_reads;

host_reads host_reads_of(const write_buffer *buffer, map_cache *cache, read_ahead *ahead);

/* `offset_bytes` is the FTL's address of the command's first byte. */
void host_reads_add(host_reads *reads, command *read, uint64_t offset_bytes);
