#include "device_models/csrc/flash/layout.h"

#include "common/csrc/fail.h"
#include "device_models/csrc/flash/namespaces.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

enum { MAX_DIES = 65536, MAX_BLOCKS = 1 << 26 };
/* An operation has a bit for each page of its gang, in a 32-bit mask. */
enum { MAX_GANG_PAGES = 32 };
/* The slots of a die are 32-bit numbers, and the map keeps two values for itself. */
#define MAX_SLOTS_PER_DIE (UINT32_MAX - 2)
#define MAX_SLOTS (UINT64_C(1) << 38)

static uint64_t least_common_multiple(uint64_t a, uint64_t b) {
    return a / greatest_common_divisor(a, b) * b;
}

static bool set_sizes(flash_layout *layout, const flash_config *config, error_report *error) {
    uint32_t page_bytes = config->geometry.page_bytes;
    uint32_t unit_bytes = config->ftl.unit_bytes ? config->ftl.unit_bytes : page_bytes;
    uint32_t row_bytes = MAX(page_bytes, unit_bytes);
    uint32_t chunk_bytes = config->striping.chunk_bytes ? config->striping.chunk_bytes : row_bytes;
    if (!is_power_of_two(page_bytes))
        return FAIL_INPUT(
            error, "geometry.page_size: %u bytes is not a power of two; write it like \"16KiB\"", page_bytes);
    if (!is_power_of_two(unit_bytes))
        return FAIL_INPUT(error, "ftl.mapping_unit: %u bytes is not a power of two; write it like \"4KiB\"",
                          unit_bytes);
    if (chunk_bytes % unit_bytes)
        return FAIL_INPUT(error,
                          "striping.chunk_size: a chunk of %u bytes does not hold whole mapping units of %u "
                          "bytes; make it a multiple of that, or lower ftl.mapping_unit",
                          chunk_bytes, unit_bytes);
    layout->page_bytes = page_bytes;
    layout->unit_bytes = unit_bytes;
    layout->page_shift = (uint32_t)__builtin_ctz(page_bytes);
    layout->unit_shift = (uint32_t)__builtin_ctz(unit_bytes);
    layout->pages_per_row = row_bytes / page_bytes;
    layout->units_per_row = divisor_of(row_bytes / unit_bytes);
    layout->units_per_chunk = divisor_of(chunk_bytes / unit_bytes);
    if (config->geometry.pages % layout->pages_per_row)
        return FAIL_INPUT(
            error,
            "ftl.mapping_unit: a block of %u pages does not hold whole units of %u pages; lower "
            "the unit, or change geometry.pages",
            config->geometry.pages, layout->pages_per_row);
    layout->pages_per_gang = config->flash.multi_plane ? config->geometry.planes : 1;
    if (layout->pages_per_gang > MAX_GANG_PAGES || !is_power_of_two(layout->pages_per_gang))
        return FAIL_INPUT(error, "geometry.planes: multi-plane commands need 2, 4, 8, 16 or 32 planes");
    layout->units_per_batch = divisor_of(MAX(row_bytes, layout->pages_per_gang * page_bytes) / unit_bytes);
    return true;
}

static bool set_counts(flash_layout *layout, const flash_config *config, error_report *error) {
    const geometry_config *geometry = &config->geometry;
    double dies = (double)geometry->channels * geometry->packages * geometry->dies;
    double blocks_per_die = (double)geometry->planes / layout->pages_per_gang * geometry->blocks;
    double slots_per_block =
        (double)geometry->pages * layout->pages_per_gang * layout->page_bytes / layout->unit_bytes;
    if (dies > MAX_DIES)
        return FAIL_INPUT(
            error,
            "geometry: channels x packages x dies is %.0f, over the limit of %d dies; lower one "
            "of them",
            dies, MAX_DIES);
    if (dies * blocks_per_die > MAX_BLOCKS)
        return FAIL_INPUT(error,
                          "geometry.blocks: the drive has %.0f blocks, over the limit of %d; use fewer",
                          dies * blocks_per_die, MAX_BLOCKS);
    if (blocks_per_die * slots_per_block > MAX_SLOTS_PER_DIE)
        return FAIL_INPUT(error,
                          "geometry: a die holds %.0f mapping units, over the limit of %" PRIu32
                          "; raise ftl.mapping_unit, or lower geometry.blocks",
                          blocks_per_die * slots_per_block, MAX_SLOTS_PER_DIE);
    if (dies * blocks_per_die * slots_per_block > MAX_SLOTS)
        return FAIL_INPUT(error,
                          "geometry: the flash holds %.0f mapping units, over the limit of %" PRIu64
                          "; raise ftl.mapping_unit, or lower geometry.blocks",
                          dies * blocks_per_die * slots_per_block, MAX_SLOTS);
    const uint32_t dies_per_domain[] = {[DOMAIN_DIE] = 1,
                                        [DOMAIN_PACKAGE] = geometry->dies,
                                        [DOMAIN_CHANNEL] = geometry->packages * geometry->dies};
    layout->channels = divisor_of(geometry->channels);
    layout->dies = (uint32_t)dies;
    layout->pages_per_block = geometry->pages * layout->pages_per_gang;
    layout->blocks_per_die = (uint32_t)blocks_per_die;
    layout->slots_per_block = divisor_of((uint32_t)slots_per_block);
    layout->slots_per_die = divisor_of(layout->blocks_per_die * layout->slots_per_block.value);
    layout->dies_per_domain = divisor_of(dies_per_domain[config->striping.domain]);
    layout->domains = divisor_of(layout->dies / layout->dies_per_domain.value);
    return true;
}

static void set_order(flash_layout *layout, const flash_config *config) {
    const geometry_config *geometry = &config->geometry;
    striping_domain domain = config->striping.domain;
    const uint32_t counts[] = {geometry->channels, domain == DOMAIN_CHANNEL ? 1 : geometry->packages,
                               domain == DOMAIN_DIE ? geometry->dies : 1,
                               config->striping.order[LEVEL_PLANE] == LEVEL_PLANE ? 1 : geometry->planes};
    const uint32_t strides[] = {1, counts[0], counts[0] * counts[1], layout->domains.value};
    for (uint32_t turn = 0; turn < STRIPING_LEVELS; turn++) {
        striping_level level = config->striping.order[turn];
        layout->level_counts[turn] = counts[level];
        layout->level_strides[turn] = strides[level];
        layout->reordered |= level != turn;
    }
}

static uint32_t chunks_per_round(const flash_layout *layout) {
    const uint32_t *counts = layout->level_counts;
    return counts[0] * counts[1] * counts[2] * counts[3];
}

uint64_t layout_chunk_to_place(const flash_layout *layout, uint64_t chunk) {
    uint64_t place = 0;
    for (int turn = 0; turn < STRIPING_LEVELS; turn++) {
        place += chunk % layout->level_counts[turn] * layout->level_strides[turn];
        chunk /= layout->level_counts[turn];
    }
    return chunk * chunks_per_round(layout) + place;
}

uint64_t layout_place_to_chunk(const flash_layout *layout, uint64_t place) {
    uint64_t chunk = place / chunks_per_round(layout);
    for (int turn = STRIPING_LEVELS - 1; turn >= 0; turn--)
        chunk = chunk * layout->level_counts[turn] +
                place / layout->level_strides[turn] % layout->level_counts[turn];
    return chunk;
}

uint64_t layout_most_collectable_units(const flash_layout *layout) {
    /* Collection starts with the reserve erased, and every stream open but the one that needs a block. */
    uint64_t spare = layout->reserved_blocks + layout_slc_stream(layout) - 1, blocks = layout->blocks_per_die;
    bool is_too_short = layout->least_gain_rows > layout->slots_per_block.value / layout->units_per_row.value;
    return blocks > spare && !is_too_short ? (blocks - spare) * (layout_most_valid(layout) + 1) - 1 : 0;
}

/* The most units that a die can hold while its FTL is still sure of room for the next write. */
static uint64_t most_units_of(const flash_layout *layout, const ftl_config *ftl) {
    uint64_t slots = layout->slots_per_block.value, blocks = layout->blocks_per_die;
    if (ftl->mapping == MAPPING_IN_PLACE)
        return blocks * slots;
    if (ftl->mapping != MAPPING_PAGE) {
        /* A full merge needs a block of its own, beside the log blocks. */
        uint64_t spare = ftl->mapping == MAPPING_BLOCK ? 1 : ftl->log_blocks + 1;
        return blocks > spare ? (blocks - spare) * slots : 0;
    }
    return layout_most_collectable_units(layout);
}

static void set_streams(flash_layout *layout, const flash_config *config, const ssdtwin_policy *table) {
    layout->write_streams = table->write_streams;
    layout->move_streams = table->move_streams;
    /* The SLC cache mixes the write streams, so folding one of its blocks sorts it too. */
    bool sorts_folds = config->slc_cache.size_bytes && table->write_streams > 1;
    layout->reserved_blocks = policy_sorts_moves(table) || sorts_folds ? MAX(table->move_streams, 1) : 1;
    /* A row of one unit is never padded. */
    layout->least_gain_rows = layout->units_per_row.value > 1 ? layout->reserved_blocks : 1;
}

static bool set_capacity(flash_layout *layout, const flash_config *config, bool has_chosen_dies,
                         error_report *error) {
    /* The small addition keeps an exact ratio such as 1.25 from rounding down. */
    uint64_t host_units = (uint64_t)(layout->slots_per_die.value / (1 + config->ftl.overprovisioning) + 1e-6);
    uint64_t step = least_common_multiple((uint64_t)layout->units_per_chunk.value *
                                              (chunks_per_round(layout) / layout->domains.value),
                                          layout->units_per_row.value);
    assert(step);
    host_units -= host_units % step;
    uint64_t table_units = config->ftl.map_cache_bytes
                               ? round_up(divide_up(host_units * MAP_ENTRY_BYTES, layout->unit_bytes), step)
                               : 0;
    /* Dynamic placement needs some die, at any time, that can take a whole batch more than its share. */
    uint64_t batches =
        (config->ftl.placement == PLACEMENT_DYNAMIC) + (has_chosen_dies ? layout->write_streams : 0);
    uint64_t slack = table_units + batches * layout->units_per_batch.value;
    uint64_t most_units = most_units_of(layout, &config->ftl);
    const char *fewer_streams =
        layout_slc_stream(layout) > 2 ? ", or use fewer streams, since each keeps a block open" : "";
    if (!most_units)
        return FAIL_INPUT(
            error,
            "geometry.blocks: garbage collection needs spare blocks, and a die has no others; raise it%s",
            config->ftl.mapping == MAPPING_HYBRID ? ", or lower ftl.log_blocks" : fewer_streams);
    if (!host_units)
        return FAIL_INPUT(error,
                          "striping.chunk_size: a die holds less than one chunk of the host's data; lower "
                          "it, lower ftl.overprovisioning, or raise geometry.blocks");
    if (most_units < step + slack)
        return FAIL_INPUT(error,
                          "geometry.blocks: a die is too small for garbage collection to free a page; raise "
                          "geometry.blocks or geometry.pages");
    if (host_units + slack > most_units)
        return FAIL_INPUT(
            error,
            "ftl.overprovisioning: %g leaves garbage collection no room on dies of %u blocks; raise "
            "it to at least %g, or raise geometry.blocks%s",
            config->ftl.overprovisioning, layout->blocks_per_die,
            ceil(((double)layout->slots_per_die.value / (double)(most_units - slack) - 1) * 1e4) / 1e4,
            fewer_streams);
    uint64_t used_units = round_up((uint64_t)ceil((double)host_units * config->used - 1e-6), step);
    layout->units_per_die = (uint32_t)(table_units + host_units);
    layout->starting_units_per_die =
        config->state == STATE_FRESH ? 0 : (uint32_t)(table_units + MAX(used_units, step));
    layout->table_units = table_units * layout->dies;
    layout->most_units_per_die = (uint32_t)most_units;
    return true;
}

static bool set_slc_cache(flash_layout *layout, const flash_config *config, error_report *error) {
    if (!config->slc_cache.size_bytes)
        return true;
    uint32_t batch = layout->units_per_batch.value;
    layout->slots_per_slc_block = layout->slots_per_block.value / (config->flash.cell + 1) / batch * batch;
    uint32_t padding = layout->write_streams * (layout->units_per_row.value - 1);
    if (!layout->slots_per_slc_block ||
        layout->slots_per_slc_block + padding >= layout->slots_per_block.value)
        return FAIL_INPUT(error, "geometry.pages: a block is too short to hold anything as SLC; raise it");
    uint64_t least_bytes = (uint64_t)layout->slots_per_slc_block * layout->dies << layout->unit_shift;
    uint64_t blocks = (config->slc_cache.size_bytes + least_bytes / 2) / least_bytes;
    if (!blocks || blocks > layout->blocks_per_die)
        return FAIL_INPUT(error,
                          "slc_cache.size: it takes whole blocks on every die, so make it from %" PRIu64
                          " to %" PRIu64 " bytes",
                          least_bytes, least_bytes * layout->blocks_per_die);
    layout->slc_blocks_per_die = (uint32_t)blocks;
    return true;
}

static bool check_parts_fit(const flash_layout *layout, const flash_config *config, error_report *error) {
    const ftl_config *ftl = &config->ftl;
    uint64_t least_cache_bytes = (uint64_t)4 * layout->units_per_batch.value << layout->unit_shift;
    uint32_t line_bytes = ftl->map_line_bytes ? ftl->map_line_bytes : layout->unit_bytes;
    uint32_t spare_blocks = layout->blocks_per_die - (uint32_t)divide_up(layout->starting_units_per_die,
                                                                         layout->slots_per_block.value);
    if (config->cache.size_bytes && config->cache.size_bytes < least_cache_bytes)
        return FAIL_INPUT(error,
                          "cache.size: it must hold four of the drive's programs; raise it to %" PRIu64
                          " bytes or more",
                          least_cache_bytes);
    if (ftl->mapping != MAPPING_PAGE && ftl->mapping != MAPPING_IN_PLACE &&
        layout->unit_bytes < layout->page_bytes)
        return FAIL_INPUT(error, "ftl.mapping_unit: block and hybrid mapping need a unit of at least a page");
    if (!is_power_of_two(line_bytes) || line_bytes > layout->unit_bytes)
        return FAIL_INPUT(error,
                          "ftl.map_line: make it a power of two, of at most the mapping unit of %u bytes",
                          layout->unit_bytes);
    if (ftl->map_cache_bytes && ftl->map_cache_bytes < line_bytes)
        return FAIL_INPUT(error,
                          "ftl.map_cache: it must hold a line of %u bytes; raise it, or lower ftl.map_line",
                          line_bytes);
    if (ftl->idle_free_blocks && ftl->idle_free_blocks + layout->reserved_blocks + 1 > spare_blocks)
        return FAIL_INPUT(
            error, "ftl.idle_free_blocks: a die has only %u spare blocks, and needs %u of them; lower it",
            spare_blocks, layout->reserved_blocks + 1);
    return true;
}

bool layout_init(flash_layout *layout, const flash_config *config, const ssdtwin_policy *plugin,
                 error_report *error) {
    *layout = (flash_layout){0};
    if ((plugin && !check_plugin(&config->ftl, plugin, error)) || !set_sizes(layout, config, error) ||
        !set_counts(layout, config, error))
        return false;
    set_order(layout, config);
    drive_policy policy = policy_for(&config->ftl, plugin);
    set_streams(layout, config, &policy.table);
    return set_capacity(layout, config, policy.table.choose_write_die, error) &&
           set_slc_cache(layout, config, error) && check_parts_fit(layout, config, error) &&
           layout_divide(layout, config, error);
}

flash_layout layout_of_one_die(const flash_layout *layout) {
    flash_layout one = *layout;
    one.dies = 1;
    one.channels = one.domains = one.dies_per_domain = divisor_of(1);
    one.reordered = false;
    one.table_units = one.slc_blocks_per_die = one.namespace_count = 0;
    one.set_count = 1;
    one.sets[0] = (die_set){.channels = 1, .dies = 1};
    return one;
}

uint64_t flash_capacity_bytes(const flash_config *config, const ssdtwin_policy *plugin, error_report *error) {
    flash_layout layout;
    return layout_init(&layout, config, plugin, error)
               ? (layout_units(&layout) - layout.table_units) << layout.unit_shift
               : 0;
}

bool flash_find_namespaces(const flash_config *config, uint64_t *starts_bytes, uint64_t *ends_bytes,
                           error_report *error) {
    flash_layout layout;
    if (!layout_init(&layout, config, NULL, error))
        return false;
    for (uint32_t each = 0; each < layout.namespace_count; each++) {
        starts_bytes[each] = (layout.namespaces[each].first_unit - layout.table_units) << layout.unit_shift;
        ends_bytes[each] = (layout.namespaces[each].end_unit - layout.table_units) << layout.unit_shift;
    }
    return true;
}
