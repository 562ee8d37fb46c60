/* Who wrote each slot, and what each handle's and each namespace's data has cost. */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"

static inline slot_tag tag_of(const die_tables *tables, uint32_t block, uint32_t index) {
    return tables->tags && tables->tags[block] ? tables->tags[block][index] : (slot_tag){0};
}

/* Does nothing unless the FTL keeps tags. */
bool set_tag(ftl *self, die_tables *tables, uint32_t block, uint32_t index, slot_tag tag);

/* For an FTL with accounts: adds to that of the writer, and to that of the unit's namespace. */
void add_to_accounts(ftl *self, uint64_t unit, uint32_t writer, write_account added);
