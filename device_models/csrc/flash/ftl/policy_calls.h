/*
 * Asking the drive's policy: each call builds a view, and checks the answer. After a wrong one it reports the
 * failure and returns a legal answer, so the tables stay whole until the run stops.
 *
 * Units are the FTL's. The policy never hears of those of the map's table.
 */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"

bool policy_start(ftl *self, const flash_start *start);
void policy_free(running_policy *policy);

static inline const ssdtwin_policy *policy_hooks(const ftl *self) {
    return &self->policy.chosen.table;
}

/* The sizes of the context's `state`, `units` and `blocks`. */
enum { POLICY_MEMORIES = 3 };
typedef struct {
    void *data[POLICY_MEMORIES];
    size_t size_bytes[POLICY_MEMORIES];
} policy_memory;

policy_memory policy_memory_of(const running_policy *policy);

uint32_t policy_place_write(ftl *self, uint64_t unit, uint32_t handle);
/* For the slot of the die's victim at `index`. */
uint32_t policy_place_move(ftl *self, uint32_t die, uint32_t index);

/* These return a die or SSDTWIN_USUAL_DIE. */
int32_t policy_choose_write_die(ftl *self, uint64_t unit, uint32_t stream, uint32_t set);
int32_t policy_choose_move_die(ftl *self, uint64_t unit, uint32_t stream, uint32_t victim_die);

bool policy_ask_to_collect(ftl *self, uint32_t die, bool is_idle, bool usual);

/* For a die that does not have to collect. */
static inline bool policy_should_collect(ftl *self, uint32_t die, bool is_idle, bool usual) {
    return UNLIKELY(policy_hooks(self)->should_collect) ? policy_ask_to_collect(self, die, is_idle, usual)
                                                        : usual;
}

/* `emptiest` must be a candidate. NO_BLOCK on failure. */
uint32_t policy_choose_victim(ftl *self, uint32_t die, uint32_t emptiest);
uint32_t policy_choose_operation(ftl *self, const ssdtwin_operations *operations);

void policy_on_open(ftl *self, uint32_t die, uint32_t block);
void policy_on_collect(ftl *self, uint32_t die);
void policy_on_discard(ftl *self, uint64_t first_unit, uint64_t end_unit);
