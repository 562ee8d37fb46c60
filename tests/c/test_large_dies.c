/* Random drives whose dies are too large to be aged by overwriting, so that their contents are computed. */
#include "device_models/csrc/flash/drive.h"
#include "device_models/csrc/flash/ftl/starting_state.h"
#include "tests/c/random_load.h"
#include "tests/c/random_policy.h"
#include "tests/c/saved_bytes.h"

#include <stdlib.h>

static void check_permutations(void) {
    for (uint32_t count = 1; count < UINT32_MAX / 9 * 8; count += 1 + count / 8) {
        permutation order = permutation_of(count);
        order.key = mix_bits(count);
        uint32_t run[SHUFFLED_RUN], length = MIN(count, (uint32_t)SHUFFLED_RUN);
        unshuffle_run(&order, count - length, length, run);
        for (uint32_t step = 0; step < length; step++) {
            CHECK(run[step] < count);
            CHECK_EQUAL(shuffled(&order, run[step]), count - length + step);
        }
    }
}

/* The map and the blocks' lists must be each other's inverse. Returns a hash of the map. */
static uint64_t check_tables(ftl *tables) {
    const flash_layout *layout = &tables->layout;
    uint64_t listed = 0, hash = 0;
    for (uint32_t die = 0; die < layout->dies; die++) {
        die_tables *each = ftl_die(tables, die);
        for (uint32_t block = 0; block < layout->blocks_per_die; block++) {
            CHECK(each->owners[block] || list_starting_owners(tables, die, block));
            uint64_t valid = 0, first_slot = layout_first_slot(layout, die, block);
            for (uint32_t index = 0; index < layout->slots_per_block.value; index++) {
                uint64_t unit = owner_at(tables, each->owners[block], index);
                CHECK(unit == NO_UNIT || ftl_slot_of(tables, unit) == first_slot + index);
                valid += unit != NO_UNIT;
            }
            CHECK_EQUAL(valid, pool_valid_slots(&each->pool, block));
            listed += valid;
        }
    }
    for (uint32_t unit = 0; unit < layout_units(layout); unit++) {
        uint64_t slot = ftl_slot_of(tables, unit);
        CHECK(slot != NO_SLOT || !ftl_is_unchanged(tables, unit) ||
              layout_home_of(layout, unit).rank >= layout->starting_units_per_die);
        listed -= slot != NO_SLOT;
        hash = mix_bits(hash + slot);
    }
    CHECK_EQUAL(listed, 0);
    return hash;
}

static flash_config large_config(random_stream *random) {
    flash_config config = random_flash_config(random);
    config.state = one_in(random, 2) ? STATE_STEADY : STATE_RESTED;
    config.geometry.channels = pick(random, 1, 2);
    config.geometry.packages = config.geometry.dies = 1;
    config.geometry.blocks = 4U << pick(random, 0, 8);
    uint32_t slots_per_page = MAX(config.geometry.page_bytes / config.ftl.unit_bytes, 1);
    uint32_t pages = 300000 * MAX(config.ftl.unit_bytes / config.geometry.page_bytes, 1) / slots_per_page;
    config.geometry.pages = (uint32_t)round_up(pages / config.geometry.blocks / config.geometry.planes, 4);
    return config;
}

static bool exercise(uint64_t seed) {
    random_stream random = random_open(seed, 0);
    flash_config config = large_config(&random);
    /* The worst policy would take minutes to age a die that holds much data. */
    if (config.ftl.mapping != MAPPING_PAGE || (config.ftl.gc == VICTIM_CUSTOM && config.used > 0.01))
        return false;
    static const ssdtwin_policy fullest = {.promise = SSDTWIN_PROMISES_NO_MEMORY,
                                           .choose_victim = choose_fullest};
    flash_start start = {.seed = seed, .plugin.table = config.ftl.gc == VICTIM_CUSTOM ? &fullest : NULL};
    error_report error = {0};
    device *drive = flash_open(&config, &start, &error);
    CHECK(drive || error.kind == ERROR_INPUT);
    if (!drive)
        return false;
    CHECK(((flash_drive *)drive)->ftl->aged_die->scatter);
    run_random_load(drive, &random, 200);
    saved.size_bytes = saved.read_bytes = 0;
    CHECK(flash_save(drive, write_saved, &error));
    uint64_t hash = check_tables(((flash_drive *)drive)->ftl);
    device_close(drive);

    start.read_state = read_saved;
    drive = flash_open(&config, &start, &error);
    CHECK(drive);
    CHECK_EQUAL(check_tables(((flash_drive *)drive)->ftl), hash);
    device_close(drive);

    /* The scatter's words come first. Damage to them may happen to be sound, but must never crash. */
    saved.read_bytes = 0;
    ((uint32_t *)saved.bytes)[pick(&random, 1, 12)] ^= 1U << pick(&random, 0, 3);
    drive = flash_open(&config, &start, &error);
    CHECK(drive || strstr(error.message, "damaged"));
    if (drive)
        run_random_load(drive, &random, 100);
    device_close(drive);
    return true;
}

int main(int count, char **arguments) {
    check_permutations();
    uint64_t last = count > 1 ? strtoull(arguments[1], NULL, 10) : 120, workable = 0;
    for (check_seed = 0; check_seed <= last; check_seed++)
        workable += exercise(check_seed);
    CHECK(workable > last / 5);
    return 0;
}
