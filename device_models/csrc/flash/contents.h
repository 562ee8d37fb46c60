/* What each page of a page-mapped drive holds, for drawing it. Blocks are numbered die by die. */
#pragma once

#include "device_models/csrc/device.h"

typedef struct {
    uint32_t dies, blocks_per_die, slots_per_block;
    uint64_t units;
} flash_shape;

typedef struct {
    uint32_t slots_written, erases;
} block_contents;

flash_shape flash_read_shape(const device *drive);

/* Fills in a slot for each unit, or UINT32_MAX if it holds no data, and a record for each block. */
bool flash_read_contents(device *drive, uint32_t *slots, block_contents *blocks, error_report *error);
