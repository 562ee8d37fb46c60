#include "device_models/csrc/flash/ftl/routing.h"

uint32_t ftl_route_by_policy(ftl *self, uint64_t unit, uint32_t handle) {
    const flash_layout *layout = &self->layout;
    uint32_t stream = policy_place_write(self, unit, handle), home = layout_home_of(layout, unit).die;
    uint32_t set = self->dies[home].set;
    int32_t die = !ftl_has_dynamic_placement(self)       ? (int32_t)home
                  : policy_hooks(self)->choose_write_die ? policy_choose_write_die(self, unit, stream, set)
                                                         : SSDTWIN_USUAL_DIE;
    self->policy.context.clock += unit >= layout->table_units;
    return die == SSDTWIN_USUAL_DIE ? ftl_first_shared_lane(self) + set * layout->write_streams + stream
                                    : (uint32_t)die * layout->write_streams + stream;
}
