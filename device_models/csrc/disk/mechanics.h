/*
 * A disk's platters and arm. The data lies on one spiral from the outer edge inwards, so a place is the time
 * that reading up to it from the start would take: that gives both its radius and its angle.
 */
#pragma once

#include "common/csrc/numbers.h"
#include "device_models/csrc/disk/disk.h"

typedef struct {
    double outer_bytes_per_ns, slowing_per_ns, spiral_ns;
    double track_seek_ns, seek_span_ns, seek_power;
    int64_t revolution_ns, write_settling_ns;
} disk_mechanics;

disk_mechanics mechanics_of(const disk_config *config);

int64_t mechanics_place_ns(const disk_mechanics *disk, uint64_t offset_bytes);
int64_t mechanics_seek_ns(const disk_mechanics *disk, int64_t from_place_ns, int64_t to_place_ns,
                          bool to_write);
/* How long after `now_ns` a place next passes under the head. */
int64_t mechanics_rotation_ns(const disk_mechanics *disk, int64_t place_ns, int64_t now_ns);
