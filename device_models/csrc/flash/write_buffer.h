/*
 * The write buffer: written data, a unit at a time, from the host link until its program ends.
 *
 *   held ----+
 *            +--> filling --> queued in a lane --> placed and programmed
 *   behind --+
 *
 * Without a write cache the host waits for all of this. With one it need not, so the buffer delays data in
 * the hope of more: up to a quarter of the cache to complete units (held), and up to half to complete batches
 * (parked in their lanes). A write of a unit that is not yet placed merges into it, and costs no program.
 */
#pragma once

#include "common/csrc/keyed_set.h"
#include "device_models/csrc/flash/dies.h"
#include "device_models/csrc/flash/long_run/write_log.h"

#include <sys/queue.h>

typedef enum {
    UNIT_HELD,    /* partly written, and waiting in the cache for the rest */
    UNIT_BEHIND,  /* waiting for an earlier write of the same unit to be queued */
    UNIT_FILLING, /* waiting for its line of the map, or for the old data of a read-modify-write */
    UNIT_QUEUED   /* handed to the dies */
} buffered_state;

typedef struct buffered_unit buffered_unit;
struct buffered_unit {
    unit_write write;
    keyed_link newest; /* by unit; only the newest write of a unit is in the set */
    TAILQ_ENTRY(buffered_unit) held;
    buffered_unit *next_write; /* of the same unit, which is behind this one */
    buffered_state state;
    bool needs_old_data;
    uint32_t from_byte, to_byte; /* the part of the unit that it has */
    uint32_t parts_pending, flush_epoch;
};

/* Told before a write changes the map. If the entry must be read first, that becomes a part for `wants`. */
typedef struct {
    void (*before_change)(void *context, reader wants, uint64_t offset_bytes);
    void *context;
} map_listener;

typedef struct {
    read_client client;
    controller *front;
    ftl *ftl;
    die_array *dies;
    keyed_set units;
    slab records;
    TAILQ_HEAD(, buffered_unit) held;
    uint64_t held_units, capacity_units, versions;
    uint32_t next_lane_to_drain;
    map_listener map; /* unset if the whole map is in memory */
    write_log *log;   /* NULL unless the writes are logged */
} write_buffer;

/* It becomes the dies' write listener. */
void buffer_init(write_buffer *buffer, die_array *dies);
void buffer_free(write_buffer *buffer);

/* `write` is NULL for a write-back of the map's table. */
void buffer_store(write_buffer *buffer, command *write, uint64_t offset_bytes, uint32_t size_bytes);
void buffer_discard(write_buffer *buffer, uint64_t first_unit, uint64_t end_unit);
/* Sends all that it is delaying to the dies. */
void buffer_drain(write_buffer *buffer);

/* The newest write of a unit, or NULL. */
static inline buffered_unit *buffer_find(const write_buffer *buffer, uint64_t unit) {
    return KEYED_RECORD(keyed_set_find(&buffer->units, unit), buffered_unit, newest);
}
