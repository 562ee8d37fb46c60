#include "traces/csrc/selection.h"

#include "common/csrc/numbers.h"

#include <string.h>

static bool note_matches(selection *self, int64_t number, const trace_name *name) {
    uint64_t matches = 0;
    for (size_t index = 0; index < self->count; index++) {
        const trace_selector *wanted = &self->selectors[index];
        bool has_name = name && name->length && strlen(wanted->text) == name->length &&
                        !memcmp(wanted->text, name->text, MIN(name->length, TRACE_NAME_BYTES));
        matches |= (uint64_t)(has_name || (number >= 0 && wanted->number == number)) << index;
    }
    self->matched |= matches;
    return matches;
}

bool selection_has_name(selection *self, const trace_name *name) {
    return note_matches(self, name->pid ? (int64_t)name->pid : -1, name);
}

bool selection_has_number(selection *self, uint32_t number) {
    return note_matches(self, number, NULL);
}

const char *selection_unmatched(const selection *self) {
    for (size_t index = 0; index < self->count; index++)
        if (!(self->matched >> index & 1))
            return self->selectors[index].text;
    return NULL;
}
