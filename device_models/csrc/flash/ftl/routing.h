/*
 * Where a write waits for a die. A program holds one stream's data, so each place has a LANE for each write
 * stream. The places are the dies, for writes that must go to one, and then the die sets, for those that any
 * of a set's dies may take. Static placement has only the first kind, and dynamic placement only the second,
 * unless a policy chooses dies.
 */
#pragma once

#include "device_models/csrc/flash/ftl/policy_calls.h"
#include "device_models/csrc/flash/ftl/reclaim_units.h"
#include "device_models/csrc/flash/zoned/zone_map.h"

static inline bool ftl_has_dynamic_placement(const ftl *self) {
    return self->config.placement == PLACEMENT_DYNAMIC;
}

/* The lanes below this one each belong to a die. */
static inline uint32_t ftl_first_shared_lane(const ftl *self) {
    bool has_own = !ftl_has_dynamic_placement(self) || policy_hooks(self)->choose_write_die;
    return has_own ? self->layout.dies * self->layout.write_streams : 0;
}

static inline uint32_t ftl_lane_count(const ftl *self) {
    uint32_t sets = ftl_has_dynamic_placement(self) ? self->layout.set_count : 0;
    return ftl_first_shared_lane(self) + sets * self->layout.write_streams;
}

uint32_t ftl_route_by_policy(ftl *self, uint64_t unit, uint32_t handle);

/* The lane of a write. Call it once for each. */
static inline uint32_t ftl_route(ftl *self, uint64_t unit, uint32_t handle) {
    if (UNLIKELY(self->policy.plugin.table || self->layout.write_streams > 1 || self->layout.set_count > 1))
        return ftl_route_by_policy(self, unit, handle);
    if (UNLIKELY(self->zones))
        return zone_map_die_of(self, unit);
    return ftl_has_dynamic_placement(self) || self->layout.dies == 1
               ? 0
               : layout_home_of(&self->layout, unit).die;
}

/* A die that a policy chose keeps room for its waiting writes, from the first of these calls to the second.
 */
static inline void ftl_join_lane(ftl *self, uint32_t lane) {
    if (UNLIKELY(policy_hooks(self)->choose_write_die) && lane < ftl_first_shared_lane(self))
        self->dies[lane / self->layout.write_streams].waiting_units++;
}

static inline void ftl_leave_lane(ftl *self, uint32_t lane, uint32_t units) {
    if (UNLIKELY(policy_hooks(self)->choose_write_die) && lane < ftl_first_shared_lane(self))
        self->dies[lane / self->layout.write_streams].waiting_units -= units;
}

/* Whether a die may take a batch from its set's lane of this stream. */
static inline bool ftl_takes_shared_writes(const ftl *self, uint32_t die, uint32_t stream) {
    return ftl_can_take_more(self, die) &&
           (!UNLIKELY(self->reclaim) || reclaim_unit_needs(self, die, stream));
}
