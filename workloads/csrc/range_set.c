/* Ranges are appended as they come, and sorted and merged whenever the array is full. */
#include "workloads/csrc/range_set.h"

#include "common/csrc/fail.h"
#include "common/csrc/numbers.h"

#include <stdlib.h>

enum { BATCH = 256, FIRST_CAPACITY = 1 << 14, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

/* By radix, since qsort would take longer than the replay. */
static bool sort_ranges(range_set *set, error_report *error) {
    byte_range *spare = allocate(set->capacity, sizeof *spare, error);
    if (!spare)
        return false;
    uint64_t used_bits = 0;
    for (size_t index = 0; index < set->count; index++)
        used_bits |= set->ranges[index].start_bytes;
    for (int shift = __builtin_ctz(RANGE_BLOCK_BYTES); shift < 64 && used_bits >> shift;
         shift += DIGIT_BITS) {
        byte_range *unsorted = set->ranges;
        size_t places[DIGITS + 1] = {0};
        for (size_t index = 0; index < set->count; index++)
            places[(unsorted[index].start_bytes >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t index = 0; index < set->count; index++)
            spare[places[(unsorted[index].start_bytes >> shift) % DIGITS]++] = unsorted[index];
        set->ranges = spare;
        spare = unsorted;
    }
    free(spare);
    return true;
}

static void merge_ranges(range_set *set) {
    size_t kept = 0;
    for (size_t index = 0; index < set->count; index++) {
        byte_range next = set->ranges[index];
        if (kept && next.start_bytes <= set->ranges[kept - 1].end_bytes + set->closed_gap_bytes)
            set->ranges[kept - 1].end_bytes = MAX(set->ranges[kept - 1].end_bytes, next.end_bytes);
        else
            set->ranges[kept++] = next;
    }
    set->count = kept;
}

static bool settle(range_set *set, error_report *error) {
    if (!sort_ranges(set, error))
        return false;
    merge_ranges(set);
    while (set->count > MOST_EXACT_RANGES) {
        set->closed_gap_bytes += MAX(set->closed_gap_bytes / 4, RANGE_BLOCK_BYTES);
        merge_ranges(set);
    }
    return true;
}

static bool make_room(range_set *set, error_report *error) {
    if (!settle(set, error))
        return false;
    size_t capacity = MAX(MIN(4 * set->count, (size_t)2 * MOST_EXACT_RANGES), FIRST_CAPACITY);
    if (capacity <= set->capacity)
        return true;
    byte_range *larger = realloc(set->ranges, capacity * sizeof *larger);
    if (!larger)
        return FAIL_MEMORY(error);
    set->ranges = larger;
    set->capacity = capacity;
    return true;
}

bool range_set_add_trace(range_set *set, trace_reader *reader, uint32_t op_bits, error_report *error) {
    block_request batch[BATCH];
    ptrdiff_t count = 0;
    while ((count = trace_read(reader, batch, NULL, BATCH, error)) > 0) {
        if (set->count + BATCH > set->capacity && !make_room(set, error))
            return false;
        for (const block_request *each = batch; each < batch + count; each++)
            if (op_bits >> each->op & 1)
                set->ranges[set->count++] =
                    (byte_range){each->offset_bytes / RANGE_BLOCK_BYTES * RANGE_BLOCK_BYTES,
                                 round_up(each->offset_bytes + each->size_bytes, RANGE_BLOCK_BYTES)};
    }
    return count == 0 && settle(set, error);
}

uint64_t range_set_bytes(const range_set *set) {
    uint64_t sum_bytes = 0;
    for (size_t index = 0; index < set->count; index++)
        sum_bytes += set->ranges[index].end_bytes - set->ranges[index].start_bytes;
    return sum_bytes;
}

void range_set_free(range_set *set) {
    free(set->ranges);
    *set = (range_set){0};
}
