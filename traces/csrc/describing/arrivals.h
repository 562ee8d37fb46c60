/* When requests arrive: the gaps between them, the busiest windows, and a timeline. */
#pragma once

#include "traces/csrc/describing/workload.h"

/* Start from zeroed memory. */
void arrivals_begin(arrival_survey *arrivals);
/* Times start at 0 and never fall. `in_flight` is 0 if it is unknown. */
void arrivals_add(arrival_survey *arrivals, const block_request *request, bool is_first, uint32_t in_flight);
void arrivals_end(arrival_survey *arrivals);
