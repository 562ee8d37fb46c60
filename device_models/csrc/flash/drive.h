/*
 * The timed part of the flash drive, shared by its files.
 *
 *   read    (map line is loaded) -> die senses a page -> channel carries the wanted bytes -> its reader
 *   write   buffer -> (map line is loaded, rest of the unit is read) -> lane -> channel -> die programs
 *
 * Addresses here are the FTL's, which begin with the map's table. Work that is queued starts only at
 * `start_dies`, so that the pieces of one request can share pages first.
 */
#pragma once

#include "common/csrc/keyed_set.h"
#include "device_models/csrc/controller/controller.h"
#include "device_models/csrc/flash/activity.h"
#include "device_models/csrc/flash/cell_times.h"
#include "device_models/csrc/flash/ftl/ftl.h"
#include "device_models/csrc/flash/long_run/write_log.h"

#include <sys/queue.h>

enum { EVENT_PAGE_SENSED = FIRST_MEDIUM_EVENT, EVENT_DIE_FINISHED, EVENT_DIE_SUSPENDED };

/* Whoever waits for data from the flash. Each counts the parts that it is still owed. */
typedef enum { READER_NONE, READER_COMMAND, READER_BUFFER, READER_MAP_LINE, READER_SEGMENT } reader_kind;

typedef struct {
    reader_kind kind;
    void *record;
} reader;

/* A part of a read that waits for a map line, or for data that is being read ahead. */
typedef struct {
    fifo_link link;
    reader wants;
    uint64_t offset_bytes, end_bytes;
} ticket;

/* Where the time went before something came from a die, for explaining a request that waited for it. */
typedef struct {
    int64_t cell_ns, channel_ns, gc_ns;
} die_delay;

typedef enum {
    UNIT_HELD,    /* partly written, and waiting in the cache for the rest */
    UNIT_BEHIND,  /* waiting for an earlier write of the same unit to be queued */
    UNIT_FILLING, /* waiting for its map line, or for the old data */
    UNIT_QUEUED,
    UNIT_PLACED /* in the map, and being programmed */
} buffered_state;

/* One unit of written data, from the link to the end of its program. */
typedef struct buffered_unit buffered_unit;
struct buffered_unit {
    fifo_link link;
    keyed_link newest; /* by unit; only the newest write of a unit is in the set */
    TAILQ_ENTRY(buffered_unit) held;
    buffered_unit *next_write;
    command *owner; /* a write that is not done until this is */
    buffered_state state;
    bool discarded, needs_old_data, follows_another; /* the last: an earlier write of its unit was here */
    uint32_t from_byte, to_byte, parts_pending, flush_epoch;
    uint64_t arrival, version, host_bytes;
    int64_t gc_before_ns;
};

/* Units that wait for a die: its own, or under dynamic placement any. */
typedef struct {
    fifo units;
    uint32_t count, urgent; /* the urgent ones are at the front, and do not wait for a full batch */
} write_lane;

typedef struct {
    keyed_set units;
    slab records;
    TAILQ_HEAD(, buffered_unit) held;
    uint64_t held_count, parked_count, capacity_units, versions;
    write_lane *lanes;
    uint32_t lane_count, next_lane_to_drain;
} write_buffer;

/* One read, program or erase, on `page` plus each bit of `plane_mask`. */
typedef struct {
    fifo_link link;
    flash_action action;
    bool collecting, slc;
    uint32_t transfer_bytes, plane_mask, suspensions;
    uint64_t page;
    uint64_t arrival; /* for an erase: reads that arrived before this go first */
    double rank;      /* of a read, where the controller ranks commands */
    reader wants;     /* for a program: the command that it is on behalf of, if any */
    fifo writes;      /* units that are done when this is */
    int64_t queued_ns, gc_before_ns, remaining_ns;
    die_delay delay;
} flash_op;

typedef struct flash_die flash_die;

/* A package whose dies cannot work at the same time. */
typedef struct {
    flash_die *holder;
    fifo waiting;
    int64_t free_ns;
} package_lock;

struct flash_die {
    fifo_link link;
    flash_op *running, *suspended;
    fifo reads;
    fifo planned; /* what the FTL has asked for, in order */
    write_lane *lane;
    wire *channel;
    package_lock *package; /* NULL if dies interleave */
    uint32_t index;
    bool awaiting_start, suspending, listed_as_idle;
    uint64_t live_event;
    int64_t started_ns, cells_from_ns, finish_ns, busy_ns, gc_ns;
    /* Operations in a row for one command are its own work, not a wait. */
    const void *streak_owner;
    uint64_t streak_arrivals;
    die_delay streak;
};

typedef struct {
    int64_t due_ns; /* a turn that ends before this has nothing to record */
    int64_t resumed_ns, skipped_ns;
    flash_totals uncounted, at_pause;
    turn_log *log; /* NULL unless one was asked for */
    uint32_t member;
    flash_history history;
} activity_recorder;

typedef struct map_cache map_cache;
typedef struct read_ahead read_ahead;

typedef struct {
    controller front;
    ftl *ftl;
    chip_config chip;
    uint64_t seed, table_bytes;
    slab ops, tickets;
    uint64_t arrivals, arrivals_at_last_plan;
    wire *channels;
    flash_die *dies;
    package_lock *packages;
    fifo dies_to_start;
    /* For dynamic placement: dies in the order in which they fell idle. */
    uint32_t *idle_ring, first_idle, idle_count;
    bool dynamic, has_idle_gc; /* the second: it has work to do when idle */
    bool starts_aged, starts_rested;
    write_buffer buffer;
    write_log *log;       /* NULL unless one was asked for */
    map_cache *map_cache; /* NULL if the whole map is in memory */
    read_ahead *ahead;    /* NULL without it */
    cell_times times;
    activity_recorder activity;
} flash_drive;

static inline device_counters *counters_of(flash_drive *self) {
    return &self->front.base.counters;
}

static inline int64_t now_of(const flash_drive *self) {
    return self->front.base.now_ns;
}

/* How long a die has spent on garbage collection. */
static inline int64_t die_gc_ns(const flash_die *die, int64_t now_ns) {
    return die->gc_ns + (die->running && die->running->collecting ? MAX(now_ns - die->started_ns, 0) : 0);
}

static inline bool lane_is_ready(const flash_drive *self, const write_lane *lane) {
    return lane->urgent || lane->count >= self->ftl->layout.units_per_batch.value;
}

/* reads.c */

void start_host_read(controller *front, command *read);
void expect_part(reader wants);
void attribute_read(command *subject, const die_delay *delay, int64_t now_ns);
void deliver_part(flash_drive *self, reader wants, uint32_t size_bytes, const die_delay *delay);
/* These two queue the reads of a range as parts, and return how many of its bytes needed none. */
uint32_t read_through_map(flash_drive *self, reader wants, uint64_t offset_bytes, uint64_t end_bytes);
uint32_t read_mapped(flash_drive *self, reader wants, uint64_t offset_bytes, uint64_t end_bytes);
/* For bytes that were read ahead, once the host asks for them. */
void count_unwritten(flash_drive *self, uint64_t offset_bytes, uint64_t end_bytes);
void add_ticket(flash_drive *self, fifo *tickets, reader wants, uint64_t offset_bytes, uint64_t end_bytes);

/* write_buffer.c */

bool buffer_init(flash_drive *self);
void buffer_free(write_buffer *buffer);
/* `write` is NULL for a part of the map's table. */
void buffer_store(flash_drive *self, command *write, uint64_t offset_bytes, uint32_t size_bytes);
void buffer_discard(flash_drive *self, uint32_t first_unit, uint32_t end_unit);
void buffer_drain(flash_drive *self);
void buffer_on_part_read(flash_drive *self, buffered_unit *entry, const die_delay *delay);
/* The unit that goes next, which this puts first. */
buffered_unit *buffer_next_in_lane(const flash_drive *self, write_lane *lane);
buffered_unit *buffer_take_from_lane(flash_drive *self, write_lane *lane);
void buffer_on_programmed(flash_drive *self, buffered_unit *entry, const flash_die *die, die_delay delay);

static inline buffered_unit *buffer_find(const flash_drive *self, uint32_t unit) {
    return KEYED_RECORD(keyed_set_find(&self->buffer.units, unit), buffered_unit, newest);
}

/* die_queues.c: what a die does next */

void queue_page_read(flash_drive *self, uint32_t slot, uint32_t byte_in_unit, uint32_t size_bytes,
                     reader wants);
/* Whether the first of a die's reads is of a page that it has yet to finish programming. */
bool first_read_must_wait(const flash_die *die);
flash_op *choose_op(flash_drive *self, flash_die *die);

/* dies.c: doing it */

void note_work_for(flash_drive *self, flash_die *die);
void start_dies(flash_drive *self);
void on_die_event(controller *front, const event *due);

/* activity.c */

/* Call before the turn is added to the die's times. */
__attribute__((cold)) void record_turn_end(flash_drive *self, const flash_die *die);

/* map_cache.c */

map_cache *map_cache_open(const ftl *tables, error_report *error);
void map_cache_close(map_cache *cache);
uint64_t map_cache_line_end(const flash_drive *self, uint64_t offset_bytes);
/* True if the line for `offset_bytes` is at hand. Otherwise the range is read, as a part, when it is. */
bool map_cache_look_up(flash_drive *self, reader wants, uint64_t offset_bytes, uint64_t end_bytes);
/* The write-backs that are owed and will be paid, if the load goes on over `region_bytes` of addresses. */
double map_cache_owed_write_backs(const map_cache *cache, double region_bytes);
void map_line_expect_part(void *line);
void map_line_on_part_read(flash_drive *self, void *line, const die_delay *delay);

/* read_ahead.c */

read_ahead *read_ahead_open(error_report *error);
void read_ahead_close(read_ahead *ahead);
/* As `read_through_map`, for a host's read. */
uint32_t read_with_ahead(flash_drive *self, reader wants, uint64_t offset_bytes, uint64_t end_bytes);
void read_ahead_forget(read_ahead *ahead, uint64_t offset_bytes, uint64_t end_bytes);
void segment_expect_part(void *segment);
void segment_on_part_read(flash_drive *self, void *segment, const die_delay *delay);
