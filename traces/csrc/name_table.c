#include "traces/csrc/name_table.h"

#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"
#include "common/csrc/random.h"

#include <stdlib.h>
#include <string.h>

enum { INDEX_SLOTS = 2 * MAX_TRACE_NAMES };

bool name_table_init(name_table *table, error_report *error) {
    *table = (name_table){.names = allocate(1, sizeof *table->names, error),
                          .capacity = 1,
                          .index = allocate(INDEX_SLOTS, sizeof *table->index, error),
                          .count = 1};
    return table->names && table->index;
}

void name_table_free(name_table *table) {
    free(table->names);
    free(table->index);
}

static bool is_named(const trace_name *name, uint32_t pid, const char *text, size_t length) {
    return name->pid == pid && name->length == length &&
           !memcmp(name->text, text, MIN(length, TRACE_NAME_BYTES));
}

static void set_text(trace_name *name, const char *text, size_t length) {
    name->length = (uint32_t)length;
    memcpy(name->text, text, MIN(length, TRACE_NAME_BYTES));
}

static bool grow(name_table *table) {
    error_report ignored = {0};
    trace_name *larger = enlarge(table->names, &table->capacity, sizeof *larger, &ignored);
    table->names = larger ? larger : table->names;
    return larger != NULL;
}

/* With no text, only the pid is compared. */
static uint32_t find_or_add(name_table *table, uint64_t hash, uint32_t pid, const char *text, size_t length) {
    size_t slot = mix_bits(hash) % INDEX_SLOTS;
    for (; table->index[slot]; slot = (slot + 1) % INDEX_SLOTS) {
        const trace_name *name = &table->names[table->index[slot]];
        if (name->hash == hash && (!text || is_named(name, pid, text, length)))
            return table->recent = table->index[slot];
    }
    if (table->count > MAX_TRACE_NAMES || (table->count == table->capacity && !grow(table))) {
        table->overflowed = true;
        return 0;
    }
    table->names[table->count] = (trace_name){.hash = hash, .pid = pid};
    set_text(&table->names[table->count], text ? text : "", length);
    return table->recent = table->index[slot] = table->count++;
}

uint32_t name_table_number(name_table *table, uint32_t pid, const char *text, size_t length) {
    if (!pid && !length)
        return 0;
    if (length <= TRACE_NAME_BYTES && is_named(&table->names[table->recent], pid, text, length))
        return table->recent;
    uint64_t hash = pid;
    for (size_t at = 0; at < length; at++)
        hash = (hash ^ (uint8_t)text[at]) * UINT64_C(0x100000001b3);
    return find_or_add(table, hash, pid, text, length);
}

uint32_t name_table_of_pid(name_table *table, uint32_t pid) {
    if (!pid)
        return table->number_of_pid_0;
    return table->names[table->recent].pid == pid ? table->recent : find_or_add(table, pid, pid, NULL, 0);
}

void name_table_name_pid(name_table *table, uint32_t pid, const char *text, size_t length) {
    uint32_t number = find_or_add(table, pid, pid, NULL, 0);
    /* Until it has a name, pid 0 only says that the process is unknown. */
    table->number_of_pid_0 = pid ? table->number_of_pid_0 : number;
    if (number && !table->names[number].length)
        set_text(&table->names[number], text, length);
}
