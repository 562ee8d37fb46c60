/*
 * A die in miniature. What garbage collection costs depends on the share of the flash that is spare, and
 * hardly on how much flash there is. So a die with fewer and shorter blocks, run by the same FTL, reaches the
 * same steady state in a small part of the time.
 */
#pragma once

#include "device_models/csrc/flash/layout.h"

typedef struct {
    flash_layout layout;
    ftl_config config;
} ftl_design;

/* For page mapping. A die that is small already stays as it is. */
ftl_design miniature_die(const flash_layout *layout, const ftl_config *config);
