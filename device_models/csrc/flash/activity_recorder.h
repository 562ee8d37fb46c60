/* The state behind activity.h. */
#pragma once

#include "device_models/csrc/flash/activity.h"
#include "device_models/csrc/flash/dies.h"

typedef struct {
    die_array *dies;
    int64_t resumed_ns, skipped_ns;
    flash_totals uncounted, at_pause;
    turn_log *log; /* NULL unless one was asked for */
    uint32_t member;
    flash_history history;
} activity_recorder;

/* It starts with no history, and becomes the dies' turn listener. */
void activity_init(activity_recorder *activity, die_array *dies);
