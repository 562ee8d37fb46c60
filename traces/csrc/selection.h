/* The devices or the processes that the user asked for. */
#pragma once

#include "traces/csrc/name_table.h"

typedef struct {
    const trace_selector *selectors;
    size_t count;
    uint64_t matched; /* a bit for each selector */
} selection;

bool selection_has_name(selection *self, const trace_name *name);
bool selection_has_number(selection *self, uint32_t number);
/* The text of a selector that nothing has matched, or NULL. */
const char *selection_unmatched(const selection *self);
