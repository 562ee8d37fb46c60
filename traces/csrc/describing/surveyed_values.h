/* Counting a value in a histogram that also knows its exact maximum. */
#pragma once

#include "common/csrc/numbers.h"
#include "traces/csrc/describing/workload.h"

static inline void survey_value(surveyed_values *values, uint64_t value) {
    histogram_add(values->bins, value);
    values->max = MAX(values->max, value);
}
