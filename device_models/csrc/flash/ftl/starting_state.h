/* What the flash holds before the clock starts. */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"

/* Gives a page-mapped drive an empty record of the aged die that all its dies start from. That die has the
 * built-in policy in place of one that may not be copied. */
bool add_aged_die(ftl *self, const flash_start *start);

/* Sets up a die's blocks as the starting state has them. */
bool start_page_mapped_die(ftl *self, uint32_t die);

/* Writes out which units of the starting state are still in a block. */
bool list_starting_owners(ftl *self, uint32_t die, uint32_t block);

/* Writes a range of units in order, in whole rows and in no simulated time. */
bool preload_units(ftl *self, uint64_t first_unit, uint64_t count);
