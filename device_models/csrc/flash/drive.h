/* A flash drive's state: its parts, which flash.c describes and puts together. No part includes this. */
#pragma once

#include "device_models/csrc/flash/activity_recorder.h"
#include "device_models/csrc/flash/host_reads.h"

typedef struct zoned_drive zoned_drive;

typedef struct {
    controller front;
    host_reads reads;
    read_ahead *ahead;    /* NULL without read-ahead */
    map_cache *map_cache; /* NULL if the whole map is in memory */
    write_buffer buffer;
    die_array dies;
    ftl *ftl;
    write_log *log;     /* NULL unless the writes are logged */
    zoned_drive *zoned; /* NULL unless it is zoned */
    uint64_t seed, table_bytes;
    uint64_t prefetched_unit; /* of the last write that was prefetched for */
    bool starts_aged, starts_rested, rests_after_preload;
    activity_recorder activity;
} flash_drive;
