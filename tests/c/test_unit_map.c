/* The map of changes, in each of its forms, against a plain array. */
#include "common/csrc/random.h"
#include "device_models/csrc/flash/ftl/unit_map.h"
#include "tests/c/check.h"

#include <string.h>

enum { UNITS = 1 << 21, ROUNDS = 12 };

static uint64_t expected[UNITS];

static void check_entries(const unit_map *map, uint64_t first_unit) {
    uint64_t count = 0;
    for (uint64_t unit = 0; unit < UNITS; unit++) {
        CHECK_EQUAL(unit_map_get(map, first_unit + unit), expected[unit]);
        count += expected[unit] != 0;
    }
    size_t position = 0;
    for (map_cell cell; (cell = unit_map_next(map, &position)).entry; count--)
        CHECK_EQUAL(cell.entry, expected[cell.unit - first_unit]);
    CHECK_EQUAL(count, 0);
}

/* Each round has one run in order, and more scattered entries than the last. */
static void fill_and_check(uint64_t first_unit, uint64_t most_entry) {
    error_report error = {0};
    unit_map map;
    random_stream random = random_open(1, STREAM_AGEING);
    memset(expected, 0, sizeof expected);
    CHECK(unit_map_init(&map, first_unit + UNITS, most_entry, &error));
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t run_units = 3 * (uint64_t)SPAN_UNITS, start = random_below(&random, UNITS - run_units);
        for (uint64_t turn = 0; turn < run_units + (UINT64_C(64) << round); turn++) {
            uint64_t unit = turn < run_units ? start + turn : random_below(&random, UNITS);
            expected[unit] = 1 + random_below(&random, most_entry);
            CHECK(unit_map_set(&map, first_unit + unit, expected[unit], &error));
        }
        CHECK(round || map.dense_count >= 3);
        check_entries(&map, first_unit);
    }
    CHECK_EQUAL(map.flat != NULL, !first_unit);
    unit_map_free(&map);
}

int main(void) {
    fill_and_check(0, UINT32_MAX);
    fill_and_check(0, UINT64_C(1) << 38);
    fill_and_check(UINT64_C(1) << 33, UINT64_C(1) << 38);
    return 0;
}
