/* Giving a drive a past, in no time. */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"

/* Takes a filled drive to the steady state of uniform random writes, and then lets it rest if asked. */
bool age_drive(ftl *self, const flash_start *start, bool rests);

/* Does all the work that a page-mapped drive would do if it were left idle. */
bool rest_drive(ftl *self);

/* Whether writes have left stale slots in most blocks, as ageing does. */
bool has_aged_itself(const ftl *self);
