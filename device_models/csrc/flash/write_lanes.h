/*
 * Writes that wait for a die, in the lanes that ftl/routing.h gives them.
 *
 * A program takes as long for one unit as for a whole batch (layout.h), so a lane is ready only when it holds
 * a batch, or an urgent write. The writes that are left over at the back of a lane are "parked".
 */
#pragma once

#include "device_models/csrc/controller/controller.h"

#define NO_LANE UINT32_MAX

/* A write of one unit. The write buffer owns it, and may change it until it is placed. */
typedef struct {
    fifo_link link;
    command *owner; /* the command that completes only when this is programmed, or NULL */
    uint64_t unit;
    uint32_t lane;  /* NO_LANE until it is queued, unless it must follow an earlier write of its unit */
    uint8_t handle; /* one that the drive has */
    bool is_placed; /* it has left its lane, and is being programmed */
    bool is_discarded;
    bool keeps_order; /* an earlier write of its unit was in the buffer, and must not be overtaken */
    uint64_t arrival; /* its place in the order of all the reads and writes that reach the dies */
    uint64_t version; /* for the observer */
    uint64_t host_bytes;
    int64_t queued_ns;
    int64_t gc_before_ns; /* its die's total time on GC when it arrived */
} unit_write;

typedef struct {
    fifo writes;
    uint32_t count, urgent_count; /* the urgent ones are at the front */
} write_lane;

typedef struct {
    write_lane *each;
    uint32_t count, batch_units;
    uint64_t parked_units;
    bool by_rank; /* the write whose owner has the lowest rank goes first; see controller/arbitration.c */
} write_lanes;

/* `batch_units` is a power of two. */
bool lanes_init(write_lanes *lanes, uint32_t count, uint32_t batch_units, bool by_rank, error_report *error);
void lanes_free(write_lanes *lanes);

static inline bool lane_is_ready(const write_lanes *lanes, const write_lane *lane) {
    return lane->urgent_count || lane->count >= lanes->batch_units;
}

/* An urgent write makes all those before it urgent too. */
void lane_push(write_lanes *lanes, write_lane *lane, unit_write *write, bool is_urgent);
void lane_make_urgent(write_lanes *lanes, write_lane *lane);

/* For the writes that go next in two lanes. */
bool write_is_before(const write_lanes *lanes, const unit_write *one, const unit_write *other);
/* Moves the write that goes next to the front, and returns it. NULL if the lane is empty. */
unit_write *lane_choose_next(const write_lanes *lanes, write_lane *lane);
/* Removes that write, and marks it as placed. */
unit_write *lane_take_next(write_lanes *lanes, write_lane *lane);
