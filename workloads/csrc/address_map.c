#include "workloads/csrc/address_map.h"

#include "common/csrc/numbers.h"

enum { SCALED_BYTES = 1 << 20, SEARCHES = 32 };

static uint64_t length_of(byte_range range) {
    return range.end_bytes - range.start_bytes;
}

static uint64_t step_for(byte_range range, const packing_rule *rule) {
    uint64_t within_bytes = UINT64_C(1) << (63 - __builtin_clzll(length_of(range)));
    return rule->has_short_steps ? MIN(within_bytes, rule->step_bytes) : rule->step_bytes;
}

/* Puts each range as low as it can go with gaps of up to `kept_gap_bytes` kept, and says whether they fit. */
static bool pack_low(const range_set *set, const packing_rule *rule, uint64_t kept_gap_bytes,
                     address_move *moves) {
    uint64_t old_end_bytes = 0, end_bytes = 0;
    for (size_t index = 0; index < set->count && end_bytes <= rule->capacity_bytes; index++) {
        byte_range range = set->ranges[index];
        uint64_t least_bytes = end_bytes + MIN(range.start_bytes - old_end_bytes, kept_gap_bytes);
        moves[index] = (address_move){range.start_bytes, least_bytes + (range.start_bytes - least_bytes) %
                                                                           step_for(range, rule)};
        old_end_bytes = range.end_bytes;
        end_bytes = moves[index].to_bytes + length_of(range);
    }
    return end_bytes <= rule->capacity_bytes;
}

static void keep_longest_gaps(const range_set *set, const packing_rule *rule, address_move *moves) {
    uint64_t fitting_bytes = 0, too_long_bytes = rule->capacity_bytes + 1;
    while (too_long_bytes - fitting_bytes > RANGE_BLOCK_BYTES) {
        uint64_t middle_bytes = fitting_bytes + (too_long_bytes - fitting_bytes) / 2;
        *(pack_low(set, rule, middle_bytes, moves) ? &fitting_bytes : &too_long_bytes) = middle_bytes;
    }
    pack_low(set, rule, fitting_bytes, moves);
}

/* From the last range down, each goes back as near to its own place as those above it allow. */
static void move_back_up(const range_set *set, const packing_rule *rule, address_move *moves) {
    uint64_t limit_bytes = rule->capacity_bytes;
    for (size_t index = set->count; index--;) {
        byte_range range = set->ranges[index];
        uint64_t excess_bytes = range.end_bytes - MIN(range.end_bytes, limit_bytes);
        limit_bytes = moves[index].to_bytes =
            range.start_bytes - round_up(excess_bytes, step_for(range, rule));
    }
}

static uint64_t distance_of(address_move move) {
    return move.from_bytes - move.to_bytes;
}

packing_outcome pack_ranges(const range_set *set, const packing_rule *rule, address_move *moves) {
    address_move *of_ranges = moves + 1;
    if (!pack_low(set, rule, 0, of_ranges))
        return (packing_outcome){0};
    (rule->keeps_distances ? keep_longest_gaps : move_back_up)(set, rule, of_ranges);
    moves[0] = (address_move){0};
    packing_outcome outcome = {.move_count = 1};
    for (size_t index = 0; index < set->count; index++) {
        outcome.moved_ranges += distance_of(of_ranges[index]) != 0;
        if (distance_of(of_ranges[index]) != distance_of(moves[outcome.move_count - 1]))
            moves[outcome.move_count++] = of_ranges[index];
    }
    return outcome;
}

/* The searches go in step, so that their cache misses overlap. An address in the lost part of a gap goes to
 * the end of what is left of it. */
static void pack_offsets(const address_map *map, uint64_t *offsets_bytes, size_t count) {
    size_t places[SEARCHES] = {0};
    for (size_t left = map->move_count; left > 1; left -= left / 2)
        for (size_t index = 0; index < count; index++)
            places[index] +=
                left / 2 * (map->moves[places[index] + left / 2].from_bytes <= offsets_bytes[index]);
    for (size_t index = 0; index < count; index++) {
        const address_move *move = &map->moves[places[index]];
        uint64_t limit_bytes = places[index] + 1 < map->move_count ? move[1].to_bytes : map->capacity_bytes;
        offsets_bytes[index] = MIN(offsets_bytes[index] - distance_of(*move), limit_bytes);
    }
}

static void pack_requests(const address_map *map, block_request *requests, size_t count) {
    uint64_t offsets_bytes[SEARCHES];
    for (size_t index = 0; index < count; index++)
        offsets_bytes[index] = requests[index].offset_bytes;
    pack_offsets(map, offsets_bytes, count);
    for (size_t index = 0; index < count; index++) {
        block_request *request = &requests[index];
        if (request->op == OP_DISCARD) {
            uint64_t end_bytes = request->offset_bytes + request->size_bytes;
            pack_offsets(map, &end_bytes, 1);
            request->size_bytes = MIN(request->size_bytes, end_bytes - offsets_bytes[index]);
        }
        request->offset_bytes = offsets_bytes[index];
    }
}

void map_requests(const address_map *map, block_request *requests, size_t count) {
    for (size_t first = 0; map->move_count && first < count; first += SEARCHES)
        pack_requests(map, requests + first, MIN(count - first, SEARCHES));
    for (block_request *each = requests; map->scale < 1 && each < requests + count; each++) {
        uint64_t piece = each->offset_bytes / SCALED_BYTES;
        each->offset_bytes =
            (uint64_t)((double)piece * map->scale) * SCALED_BYTES + each->offset_bytes % SCALED_BYTES;
    }
}
