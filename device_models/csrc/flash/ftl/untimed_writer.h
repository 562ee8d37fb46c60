/* Writes units straight to an FTL, through its policy and in no simulated time. Free dies take turns. */
#pragma once

#include "device_models/csrc/flash/ftl/routing.h"

typedef struct {
    ftl *target;
    flash_sink *sink;    /* NULL for the starting state */
    uint32_t lane_units; /* a lane is programmed when it has this many */
    uint64_t *units;
    uint32_t *counts, *next_dies;
    uint8_t *writers;
} untimed_writer;

/* On failure, too, it must be freed. */
bool untimed_writer_init(untimed_writer *self, ftl *target, uint32_t lane_units, flash_sink *sink);
/* The writes that still wait in their lanes are forgotten. */
void untimed_writer_free(untimed_writer *self);

/* `lane` is from `ftl_route`, and `writer` is as in a `slot_tag`. */
bool untimed_write(untimed_writer *self, uint32_t lane, uint64_t unit, uint32_t writer);
