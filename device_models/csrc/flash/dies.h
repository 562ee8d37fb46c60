/*
 * The dies and their channels, in time. A die does one operation at a time, in the order that its queue gives
 * (die_queue.h). It is also busy while the data crosses the channel, because that sits in its page register.
 *
 *   read      cells sense the page -> channel carries the wanted bytes -> the `reader` gets its part
 *   program   channel carries the data -> cells program the page -> the `write_listener` is told
 *
 * A "turn" is an operation's time on its die, or the part of it between two suspensions. With independent
 * planes, reads of other planes may join a read's turn, which then lasts until the last of them ends.
 *
 * Queued work starts only at `dies_start`, so that the pieces of one request can first join into one command.
 */
#pragma once

#include "device_models/csrc/flash/cell_times.h"
#include "device_models/csrc/flash/die_queue.h"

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
    fifo beside;          /* the reads that have joined `running` */
    uint32_t read_planes; /* the planes of those and of `running`; 0 unless more reads may join */
    die_queue queue;
    wire *channel;
    package_lock *package; /* NULL if the dies of a package interleave */
    bool awaits_start, is_suspending, is_listed_as_idle;
    uint64_t live_event; /* its other events were cancelled by a suspension */
    int64_t started_ns, cells_from_ns, finish_ns, busy_ns, gc_ns;
    /* Consecutive operations for one request count as that request's flash time, and not as queueing. */
    const void *streak_owner;
    uint64_t streak_arrivals;
    die_delay streak;
};

/* Told when the operation that carries a batch of writes has ended. It must empty `op->writes`. */
typedef struct {
    void (*on_programmed)(void *context, const flash_die *die, flash_op *op);
    void *context;
} write_listener;

/* Told of each turn that ends at or after `due_ns`, before the turn is added to its die's times. */
typedef struct {
    void (*on_turn_end)(void *context, const flash_die *die);
    void *context;
    int64_t due_ns;
} turn_listener;

typedef struct {
    controller *front;
    die_scheduler scheduler;
    flash_die *each;
    wire *channels;
    package_lock *packages;
    fifo to_start;
    /* For dynamic placement: the dies in the order in which they fell idle. */
    uint32_t *idle_ring, first_idle, idle_count;
    uint32_t first_shared_lane;
    chip_config chip;
    int64_t channel_command_ns;
    int64_t mixed_until_ns;  /* programs are slower until then, because the host has been reading */
    uint32_t turns_of_burst; /* those of the FTL that the dies have been woken for */
    cell_times times;
    /* Both must be set before the first `dies_start`. */
    write_listener writes;
    turn_listener turns;
} die_array;

/* Free it even if this fails. */
bool dies_init(die_array *dies, controller *front, ftl *tables, const flash_config *config, uint64_t seed);
void dies_free(die_array *dies);

/* Queues a read of bytes that lie within one page. Unless it joins an earlier one, it is a part for `wants`.
 */
void dies_queue_read(die_array *dies, uint64_t slot, uint32_t byte_in_unit, uint32_t size_bytes,
                     reader wants);

/* Gives the write a lane, unless it has one. An urgent write does not wait for a full batch. */
void dies_queue_write(die_array *dies, unit_write *write, bool is_urgent);
/* Makes all the writes that are now in a lane urgent. */
void dies_drain_lane(die_array *dies, uint32_t lane);

/* Has every die look for idle GC at the next `dies_start`, if the drive does any. */
void dies_wake_for_idle_gc(die_array *dies);

void dies_start(die_array *dies);
void dies_on_event(die_array *dies, const event *due);

/* How long a die has spent on garbage collection. */
static inline int64_t die_gc_ns(const flash_die *die, int64_t now_ns) {
    return die->gc_ns + (die->running && die->running->collecting ? MAX(now_ns - die->started_ns, 0) : 0);
}

/* Adds the busy time of each channel and each die. */
void dies_read_usage(const die_array *dies, int64_t now_ns, usage_list *list);
