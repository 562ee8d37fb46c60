#include "device_models/csrc/disk/mechanics.h"

#include <math.h>
#include <stdlib.h>

disk_mechanics mechanics_of(const disk_config *config) {
    double outer = (double)config->platter.outer_bytes_per_s / 1e9;
    double inner = (double)config->platter.inner_bytes_per_s / 1e9;
    double spiral_ns = (double)config->capacity_bytes / ((outer + inner) / 2);
    const seek_config *seek = &config->seek;
    double span_ns = (double)(seek->full_ns - seek->track_ns);
    /* Between two random points of a unit line, the mean of distance^p is 2 / ((p + 1)(p + 2)). */
    double mean_share = (double)(seek->average_ns - seek->track_ns) / span_ns;
    return (disk_mechanics){.outer_bytes_per_ns = outer,
                            .slowing_per_ns = (outer - inner) / spiral_ns,
                            .spiral_ns = spiral_ns,
                            .track_seek_ns = (double)seek->track_ns,
                            .seek_span_ns = span_ns,
                            .seek_power = (sqrt(1 + 8 / mean_share) - 3) / 2,
                            .write_settling_ns = seek->write_ns,
                            .revolution_ns = nearest_ns(60e9 / config->platter.rpm)};
}

int64_t mechanics_place_ns(const disk_mechanics *disk, uint64_t offset_bytes) {
    /* The rate falls evenly along the spiral. This form of the quadratic's root holds for no fall too. */
    double outer = disk->outer_bytes_per_ns, bytes = (double)offset_bytes;
    return nearest_ns(2 * bytes / (outer + sqrt(fmax(outer * outer - 2 * disk->slowing_per_ns * bytes, 0))));
}

int64_t mechanics_seek_ns(const disk_mechanics *disk, int64_t from_place_ns, int64_t to_place_ns,
                          bool to_write) {
    int64_t distance_ns = llabs(to_place_ns - from_place_ns);
    if (distance_ns < disk->revolution_ns)
        return 0;
    return (to_write ? disk->write_settling_ns : 0) +
           nearest_ns(disk->track_seek_ns +
                      disk->seek_span_ns * pow((double)distance_ns / disk->spiral_ns, disk->seek_power));
}

int64_t mechanics_rotation_ns(const disk_mechanics *disk, int64_t place_ns, int64_t now_ns) {
    int64_t wait_ns = (place_ns - now_ns) % disk->revolution_ns;
    return wait_ns < 0 ? wait_ns + disk->revolution_ns : wait_ns;
}
