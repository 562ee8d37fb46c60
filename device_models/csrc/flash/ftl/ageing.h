/* Ageing (preconditioning) a drive before its clock starts. */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"

/* Takes a filled drive to the steady state of uniform random writes, and then runs idle GC if asked.
 * `original` is NULL, or an FTL that was opened and aged alike and has not changed since. */
bool age_drive(ftl *self, const flash_start *start, bool rests, const ftl *original);

/* Runs idle GC on a page-mapped drive until none is left to do, in no simulated time. */
bool rest_drive(ftl *self);

/* Whether writes have left stale slots in most blocks, as ageing does. */
bool has_aged_itself(const ftl *self);

/* Whether an aged drive has more erased blocks than collection on demand leaves it, as after idle GC. */
bool has_erased_blocks_in_hand(const ftl *self);
