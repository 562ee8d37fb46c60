/* The names that a trace gives its processes or its devices, each numbered from 1. */
#pragma once

#include "traces/csrc/reader.h"

enum { MAX_TRACE_NAMES = 65536 };

typedef struct {
    trace_name *names; /* the first is blank, and stands for no name */
    uint32_t *index;   /* open addressing; holds numbers */
    size_t capacity;
    uint32_t count, recent, number_of_pid_0;
    bool overflowed;
} name_table;

bool name_table_init(name_table *table, error_report *error);
void name_table_free(name_table *table);

/* Adds the name if it is new. Returns 0 for a blank, or if the table or memory is full. Long names differ by
 * a hash. */
uint32_t name_table_number(name_table *table, uint32_t pid, const char *text, size_t length);

/* For a table whose processes are known by pid alone, and get their names apart. */
uint32_t name_table_of_pid(name_table *table, uint32_t pid);
void name_table_name_pid(name_table *table, uint32_t pid, const char *text, size_t length);
