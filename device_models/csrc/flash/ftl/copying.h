/* Copying one page-mapped FTL's tables to another. */
#pragma once

#include "device_models/csrc/flash/ftl/ftl.h"

/* Both must have been opened alike and have the same aged die, and no die of `self` may have been started. */
bool ftl_copy_tables(ftl *self, const ftl *original);
