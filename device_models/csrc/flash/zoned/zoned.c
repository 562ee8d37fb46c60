/*
 * Opening, saving and restoring a zoned drive. A saved one is a list of little-endian 64-bit words: each
 * zone's state and written bytes, and then each block's erases.
 */
#include "common/csrc/fail.h"
#include "device_models/csrc/flash/zoned/drive.h"

#include <endian.h>
#include <stdlib.h>

static bool set_zone(zoned_drive *self, uint32_t zone, zone_descriptor wanted) {
    if (!zone_rules_restore(&self->rules, zone, wanted))
        return false;
    zoned_medium_preload(self, zone);
    return true;
}

bool zoned_preload(device *drive, uint32_t zone, uint64_t written_bytes) {
    zoned_drive *self = zones_of(drive);
    zone_state state = written_bytes == self->config.shape.capacity_bytes ? ZONE_FULL
                       : written_bytes                                    ? ZONE_CLOSED
                                                                          : ZONE_EMPTY;
    return set_zone(self, zone, (zone_descriptor){state, written_bytes});
}

/* Saves a word, or replaces it with the one that was saved. */
static bool pass_word(state_transfer transfer, uint64_t *value) {
    uint64_t word = htole64(*value);
    bool ok = transfer(&word, sizeof word);
    *value = le64toh(word);
    return ok;
}

static bool pass_erases(ftl *tables, state_transfer transfer) {
    size_t blocks = tables->layout.blocks_per_die;
    uint64_t *words = allocate(blocks, sizeof *words, tables->error);
    bool ok = words != NULL;
    for (uint32_t die = 0; ok && die < tables->layout.dies; die++) {
        die_tables *own = ftl_die(tables, die);
        for (size_t block = 0; own && block < blocks; block++)
            words[block] = htole64(own->pool.erases[block]);
        ok = own && transfer(words, blocks * sizeof *words);
        for (size_t block = 0; ok && block < blocks; block++)
            own->pool.erases[block] = (uint32_t)le64toh(words[block]);
    }
    free(words);
    return ok;
}

bool zoned_save(device *drive, state_transfer write_state, error_report *error) {
    zoned_drive *self = zones_of(drive);
    if (self->flash->front.admitted || self->flash->front.waiting || self->unfinished)
        return FAIL_INPUT(error, "a drive cannot be saved while it has commands");
    device_completion unclaimed;
    advance_result result = ADVANCE_COMPLETED;
    while (result == ADVANCE_COMPLETED)
        result = device_advance(drive, NEVER_NS, &unclaimed, error);
    bool ok = result != ADVANCE_FAILED;
    for (uint32_t zone = 0; ok && zone < self->config.shape.count; zone++) {
        zone_descriptor saved = self->rules.report.each[zone];
        ok = pass_word(write_state, &(uint64_t){saved.state}) && pass_word(write_state, &saved.written_bytes);
    }
    return (ok && pass_erases(self->flash->ftl, write_state)) ||
           FAIL(error, ERROR_SYSTEM, "the drive's state could not be written");
}

static bool restore(zoned_drive *self, state_transfer read_state, error_report *error) {
    bool ok = true;
    for (uint32_t zone = 0; ok && zone < self->config.shape.count; zone++) {
        uint64_t state = 0, written_bytes = 0;
        ok = pass_word(read_state, &state) && pass_word(read_state, &written_bytes) && state <= ZONE_FULL &&
             set_zone(self, zone, (zone_descriptor){(zone_state)state, written_bytes});
    }
    return (ok && pass_erases(self->flash->ftl, read_state)) ||
           FAIL_INPUT(error, "its zones are damaged, or more are open or active than zones.max_open or "
                             "zones.max_active allow; raise those, or save the drive again");
}

static void zoned_close(device *drive) {
    zoned_drive *self = zones_of(drive);
    self->flash_ops->close(drive);
    zone_rules_free(&self->rules);
    slab_free(&self->held_records);
    free(self->map.stored_units);
    free(self->work);
    free(self);
}

static void zoned_read_usage(const device *drive, int64_t now_ns, usage_list *list) {
    zones_of(drive)->flash_ops->read_usage(drive, now_ns, list);
}

static void set_firmware(drive_firmware *firmware, const zoned_config *config) {
    firmware->fixed_ns[OP_ZONE_RESET] = config->reset_ns;
    firmware->fixed_ns[OP_ZONE_FINISH] = config->finish_ns;
    firmware->fixed_ns[OP_ZONE_OPEN] = config->open_ns;
    firmware->fixed_ns[OP_ZONE_CLOSE] = config->close_ns;
    firmware->implicit_open_ns = config->implicit_open_ns;
    firmware_set_appends(firmware, config->append_ns, config->append_iops);
}

/* The FTL's addresses are the host's, with the gaps between the zones. Its map stays empty. */
static bool replace_mapping(zoned_drive *self, error_report *error) {
    const zoned_config *config = &self->config;
    ftl *tables = self->flash->ftl;
    const flash_layout *layout = &tables->layout;
    uint32_t zone_units = (uint32_t)(config->shape.size_bytes >> layout->unit_shift);
    self->batch_bytes = (uint64_t)layout->units_per_batch.value << layout->unit_shift;
    self->map = (zone_map){.units_per_zone = divisor_of(zone_units),
                           .dies_per_zone = divisor_of(config->dies),
                           .groups = divisor_of(layout->dies / config->dies),
                           .slots_per_share = config->blocks * layout->slots_per_block.value,
                           .stored_units = allocate(config->shape.count, sizeof(uint32_t), error)};
    tables->mapping = &ZONE_MAPPING;
    tables->zones = &self->map;
    unit_map_free(&tables->map);
    return unit_map_init(&tables->map, (uint64_t)zone_units * config->shape.count, 0, error) &&
           self->map.stored_units;
}

static bool build(zoned_drive *self, const flash_start *start, error_report *error) {
    const zoned_config *config = &self->config;
    self->work = allocate(config->shape.count, sizeof *self->work, error);
    if (!self->work || !zone_rules_init(&self->rules, &config->shape, error) || !replace_mapping(self, error))
        return false;
    device *drive = &self->flash->front.base;
    drive->capacity_bytes = config->shape.count * config->shape.size_bytes;
    drive->zones = &self->rules.report;
    set_firmware(&self->flash->front.firmware, config);
    zoned_commands_init(self);
    zoned_medium_init(self);
    if (start->read_state)
        return restore(self, start->read_state, error);
    for (uint32_t zone = 0; zone < config->full_zones; zone++)
        zoned_preload(drive, zone, config->shape.capacity_bytes);
    return true;
}

device *zoned_open(const flash_config *flash, const zoned_config *config, const flash_start *start,
                   error_report *error) {
    static const device_ops ops = {.submit = zoned_submit,
                                   .next_event_ns = controller_next_event_ns,
                                   .advance = zoned_advance,
                                   .close = zoned_close,
                                   .read_usage = zoned_read_usage};
    device *drive = flash_open(flash, &(flash_start){.seed = start->seed, .job = start->job}, error);
    zoned_drive *self = drive ? allocate(1, sizeof *self, error) : NULL;
    if (!self) {
        device_close(drive);
        return NULL;
    }
    *self = (zoned_drive){.flash = (flash_drive *)drive, .config = *config, .flash_ops = drive->ops};
    self->flash->zoned = self;
    drive->ops = &ops;
    if (build(self, start, error))
        return drive;
    device_close(drive);
    return NULL;
}
