#include "device_models/csrc/flash/cell_times.h"

#include <math.h>

enum { PARTIAL_READ_BYTES = 4096 };

void cell_times_init(cell_times *times, const flash_config *config, const flash_layout *layout,
                     uint64_t seed) {
    const timing_config *timing = &config->timing;
    times->timing = *timing;
    times->slc = config->slc_cache;
    times->page_types = config->flash.cell + 1;
    times->pages_per_gang = layout->pages_per_gang;
    times->pages_per_block = layout->pages_per_block;
    times->random = random_open(seed, STREAM_CELL_TIMES);
    times->uniform_ns[FLASH_READ] = timing->read_ns[0];
    times->uniform_ns[FLASH_PROGRAM] = timing->program_ns[0];
    times->uniform_ns[FLASH_ERASE] = timing->erase_ns;
    times->uniform = timing->variation == 0 && timing->retry_chance == 0 && !timing->partial_read_ns &&
                     !config->slc_cache.size_bytes;
    for (uint32_t type = 1; type < times->page_types; type++)
        times->uniform &=
            timing->read_ns[type] == timing->read_ns[0] && timing->program_ns[type] == timing->program_ns[0];
    if (timing->variation > 0)
        variation_init(&times->spread, timing->variation, 0);
}

int64_t cell_times_draw_ns(cell_times *times, flash_action action, uint64_t page, bool slc,
                           uint32_t transfer_bytes, uint64_t *retries) {
    const timing_config *timing = &times->timing;
    uint32_t type = (uint32_t)(page % times->pages_per_block) / times->pages_per_gang % times->page_types;
    int64_t time_ns = timing->erase_ns;
    if (action == FLASH_READ && !slc && timing->partial_read_ns && transfer_bytes <= PARTIAL_READ_BYTES)
        time_ns = timing->partial_read_ns;
    else if (action == FLASH_READ)
        time_ns = slc ? times->slc.read_ns : timing->read_ns[type];
    else if (action == FLASH_PROGRAM)
        time_ns = slc ? times->slc.program_ns : timing->program_ns[type];
    if (timing->variation > 0)
        time_ns = nearest_ns((double)time_ns * variation_draw(&times->spread, &times->random));
    int64_t total_ns = time_ns;
    for (; action == FLASH_READ && timing->retry_chance > 0 &&
           random_share(&times->random) < timing->retry_chance;
         ++*retries)
        total_ns += time_ns;
    return total_ns;
}

int64_t cell_times_to_stop_ns(cell_times *times) {
    double mean_ns = (double)times->timing.suspend_interval_ns;
    return mean_ns > 0 ? nearest_ns(-log1p(-random_share(&times->random)) * mean_ns) : 0;
}
