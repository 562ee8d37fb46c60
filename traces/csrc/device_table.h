/* The devices that a trace names, found by number. */
#pragma once

#include "traces/csrc/reader.h"

enum { MAX_TRACE_DEVICES = 65536 };

typedef struct {
    trace_device *devices;
    uint32_t *index; /* open addressing; holds a position in `devices` plus 1 */
    size_t count;
} device_table;

bool device_table_init(device_table *table, error_report *error);
void device_table_free(device_table *table);

/* Adds the device if it is new. NULL when the table is full. */
trace_device *device_table_find(device_table *table, uint32_t id);
