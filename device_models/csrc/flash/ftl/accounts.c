#include "device_models/csrc/flash/ftl/accounts.h"

#include "common/csrc/fail.h"

bool set_tag(ftl *self, die_tables *tables, uint32_t block, uint32_t index, slot_tag tag) {
    if (!tables->tags || (!tables->tags[block] && !tag.writer && !tag.stream))
        return true;
    if (!tables->tags[block])
        tables->tags[block] = allocate(self->layout.slots_per_block.value, sizeof tag, self->error);
    if (tables->tags[block])
        tables->tags[block][index] = tag;
    return tables->tags[block] != NULL;
}

static void add_to(write_account *account, write_account added) {
    account->host_bytes += added.host_bytes;
    account->written_units += added.written_units;
    account->moved_units += added.moved_units;
}

void add_to_accounts(ftl *self, uint64_t unit, uint32_t writer, write_account added) {
    const flash_layout *layout = &self->layout;
    write_accounts *accounts = self->accounts;
    if (unit < layout->table_units)
        return;
    writer = !writer && self->heirs ? self->heirs[unit] : writer;
    if (self->config.streams > 1)
        add_to(writer ? &accounts->handles[writer - 1] : &accounts->starting_data, added);
    for (uint32_t each = 0; each < layout->namespace_count; each++)
        if (layout->namespaces[each].first_unit <= unit && unit < layout->namespaces[each].end_unit)
            add_to(&accounts->namespaces[each], added);
}
