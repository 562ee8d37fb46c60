#include "device_models/csrc/flash/ftl/untimed_writer.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/namespaces.h"

#include <stdlib.h>

bool untimed_writer_init(untimed_writer *self, ftl *target, uint32_t lane_units, flash_sink *sink) {
    size_t lanes = ftl_lane_count(target);
    *self = (untimed_writer){.target = target,
                             .sink = sink,
                             .lane_units = lane_units,
                             .units = allocate(lanes * lane_units, sizeof(uint64_t), target->error),
                             .counts = allocate(lanes, sizeof(uint32_t), target->error),
                             .next_dies = allocate(lanes, sizeof(uint32_t), target->error),
                             .writers = allocate(lanes * lane_units, sizeof(uint8_t), target->error)};
    return self->units && self->counts && self->next_dies && self->writers;
}

void untimed_writer_free(untimed_writer *self) {
    for (uint32_t lane = 0; self->counts && lane < ftl_lane_count(self->target); lane++)
        ftl_leave_lane(self->target, lane, self->counts[lane]);
    free(self->units);
    free(self->counts);
    free(self->next_dies);
    free(self->writers);
}

static bool choose_free_die(untimed_writer *self, uint32_t lane, uint32_t stream, uint32_t *die) {
    ftl *target = self->target;
    const flash_layout *layout = &target->layout;
    bool is_divided = layout->set_count > 1;
    uint32_t set = is_divided ? (lane - ftl_first_shared_lane(target)) / layout->write_streams : 0;
    do {
        uint32_t index = self->next_dies[lane];
        self->next_dies[lane] = index + 1 < layout->sets[set].dies ? index + 1 : 0;
        *die = is_divided ? layout_die_in_set(layout, (set_member){set, index}) : index;
        if (!ftl_die(target, *die))
            return false;
    } while (!ftl_takes_shared_writes(target, *die, stream));
    return true;
}

static bool empty_lane(untimed_writer *self, uint32_t lane) {
    ftl *target = self->target;
    uint32_t streams = target->layout.write_streams, die = streams > 1 ? lane / streams : lane;
    size_t first = (size_t)lane * self->lane_units;
    unit_batch batch = {self->units + first, self->writers + first, 0, lane - die * streams};
    bool is_shared = lane >= ftl_first_shared_lane(target), needs_die = is_shared;
    for (uint32_t *count = &self->counts[lane]; *count; *count -= batch.count) {
        if ((needs_die && !choose_free_die(self, lane, batch.stream, &die)) ||
            !ftl_collect_for_room(target, die, batch.stream, &batch.count, self->sink))
            return false;
        batch.count = MIN(batch.count, *count);
        ftl_leave_lane(target, lane, batch.count);
        if (!ftl_write(target, die, &batch, self->sink))
            return false;
        batch.units += batch.count;
        batch.writers += batch.count;
        needs_die = is_shared && target->reclaim;
    }
    return true;
}

bool untimed_write(untimed_writer *self, uint32_t lane, uint64_t unit, uint32_t writer) {
    size_t place = (size_t)lane * self->lane_units + self->counts[lane]++;
    unit_map_prefetch(&self->target->map, unit);
    self->units[place] = unit;
    self->writers[place] = (uint8_t)writer;
    ftl_join_lane(self->target, lane);
    return self->target->error->kind == ERROR_NONE &&
           (self->counts[lane] < self->lane_units || empty_lane(self, lane));
}
