#include "traces/csrc/name_table.h"

#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"
#include "common/csrc/random.h"

#include <stdlib.h>
#include <string.h>

enum { INDEX_SLOTS = 2 * MAX_TRACE_NAMES };

bool name_table_init(name_table *table, error_report *error) {
    *table = (name_table){.names = allocate(MAX_TRACE_NAMES + 1, sizeof *table->names, error),
                          .index = allocate(INDEX_SLOTS, sizeof *table->index, error),
                          .count = 1};
    return table->names && table->index;
}

void name_table_free(name_table *table) {
    free(table->names);
    free(table->index);
}

static bool is_named(const trace_name *name, uint32_t pid, const char *text, size_t length) {
    return name->pid == pid && name->length == length && !memcmp(name->text, text, MIN(length, TRACE_NAME_BYTES));
}

uint32_t name_table_number(name_table *table, uint32_t pid, const char *text, size_t length) {
    if (table->recent && length <= TRACE_NAME_BYTES && is_named(&table->names[table->recent], pid, text, length))
        return table->recent;
    uint64_t hash = pid;
    for (size_t at = 0; at < length; at++)
        hash = (hash ^ (uint8_t)text[at]) * UINT64_C(0x100000001b3);
    size_t slot = mix_bits(hash) % INDEX_SLOTS;
    for (; table->index[slot]; slot = (slot + 1) % INDEX_SLOTS) {
        const trace_name *name = &table->names[table->index[slot]];
        if (name->hash == hash && is_named(name, pid, text, length))
            return table->recent = table->index[slot];
    }
    if (table->count > MAX_TRACE_NAMES) {
        table->overflowed = true;
        return 0;
    }
    trace_name *added = &table->names[table->count];
    *added = (trace_name){.hash = hash, .pid = pid, .length = (uint32_t)length};
    memcpy(added->text, text, MIN(length, TRACE_NAME_BYTES));
    return table->recent = table->index[slot] = table->count++;
}
