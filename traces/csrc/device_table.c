#include "traces/csrc/device_table.h"

#include "common/csrc/fail.h"

#include <stdlib.h>

enum { INDEX_ENTRIES = 2 * MAX_TRACE_DEVICES };

bool device_table_init(device_table *table, error_report *error) {
    *table = (device_table){0};
    table->devices = allocate(MAX_TRACE_DEVICES, sizeof *table->devices, error);
    table->index = allocate(INDEX_ENTRIES, sizeof *table->index, error);
    return table->devices && table->index;
}

void device_table_free(device_table *table) {
    free(table->devices);
    free(table->index);
}

trace_device *device_table_find(device_table *table, uint32_t id) {
    if (table->count == 1 && table->devices[0].id == id)
        return table->devices;
    size_t at = (id * UINT64_C(0x9e3779b97f4a7c15) >> 40) % INDEX_ENTRIES;
    while (table->index[at] && table->devices[table->index[at] - 1].id != id)
        at = (at + 1) % INDEX_ENTRIES;
    if (!table->index[at]) {
        if (table->count == MAX_TRACE_DEVICES)
            return NULL;
        table->devices[table->count++].id = id;
        table->index[at] = (uint32_t)table->count;
    }
    return &table->devices[table->index[at] - 1];
}
