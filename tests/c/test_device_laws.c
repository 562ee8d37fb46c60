/* Random disks, arrays and hosts under random loads. */
#include "device_models/csrc/disk/disk.h"
#include "tests/c/random_load.h"

static disk_config random_disk_config(random_stream *random) {
    disk_config config = {.capacity_bytes = (uint64_t)512 << pick(random, 8, 30),
                          .platter.rpm = pick(random, 4200, 15000)};
    config.platter.inner_bytes_per_s = pick(random, 10, 100) * UINT64_C(1000000);
    config.platter.outer_bytes_per_s = config.platter.inner_bytes_per_s * pick(random, 1, 2);
    config.seek = (seek_config){1000000, pick(random, 2000000, 12000000), 16000000, 0, ORDER_FIFO};
    config.seek.write_ns = pick_time_ns(random, 2000000);
    config.seek.order = (disk_order)pick(random, 0, 2);
    pick_controller(random, &config.host, &config.firmware, &config.cache);
    return config;
}

static device *open_any_drive(random_stream *random) {
    error_report error = {0};
    disk_config disk = random_disk_config(random);
    flash_config flash = random_flash_config(random);
    flash.ftl.gc = VICTIM_GREEDY;
    device *drive = flash_open(&flash, &(flash_start){0}, &error);
    return drive ? drive : disk_open(&disk, 0, &error);
}

static void exercise_disk(random_stream *random) {
    error_report error = {0};
    disk_config config = random_disk_config(random);
    device *drive = disk_open(&config, 0, &error);
    CHECK(drive);
    load_totals totals = run_random_load(drive, random, 500);
    check_link(&config.host, totals, device_now_ns(drive));
    device_completion done;
    CHECK_EQUAL(device_advance(drive, NEVER_NS, &done, &error), ADVANCE_REACHED);
    device_counters counters;
    device_read_counters(drive, &counters);
    CHECK_EQUAL(counters.host_bytes_settled, totals.bytes_written);
    device_close(drive);
}

static void exercise_array(random_stream *random) {
    error_report error = {0};
    device *members[4];
    uint32_t count = pick(random, 1, COUNT_OF(members));
    for (uint32_t member = 0; member < count; member++)
        members[member] = open_any_drive(random);
    device *array = raid_open(members, count, 512U << pick(random, 0, 2), &error);
    host_path path = {.cpu_per_io_ns = pick(random, 1, 20000)};
    path.delay_ns = path.wake_up_ns = pick_time_ns(random, 5000);
    path.contended_iops = pick(random, 0, 2) * 3e4;
    path.cores = pick(random, 0, 2);
    device *host = host_cpu_open(array, &path, &error);
    CHECK(array && host);
    load_totals totals = run_random_load(host, random, 500);
    device_completion done;
    CHECK_EQUAL(device_advance(host, NEVER_NS, &done, &error), ADVANCE_REACHED);
    for (uint32_t member = 0; member < count; member++) {
        device_counters counters;
        device_read_counters(members[member], &counters);
        totals.bytes_written -= counters.host_bytes_settled;
        device_close(members[member]);
    }
    CHECK_EQUAL(totals.bytes_written, 0);
    device_close(array);
    device_close(host);
}

int main(void) {
    for (check_seed = 0; check_seed < 400; check_seed++) {
        random_stream random = random_open(check_seed, 0);
        exercise_disk(&random);
        exercise_array(&random);
    }
    return 0;
}
