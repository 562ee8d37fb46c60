#include "workloads/csrc/address_map.h"

#include "common/csrc/numbers.h"

enum { SCALED_BYTES = 1 << 20 };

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

/* An address in the lost part of a gap goes to the end of what is left of it. */
static uint64_t packed_offset(const address_map *map, uint64_t offset_bytes) {
    const address_move *move = map->moves;
    for (size_t count = map->move_count; count > 1; count -= count / 2)
        move += move[count / 2].from_bytes <= offset_bytes ? count / 2 : 0;
    uint64_t limit_bytes = move + 1 < map->moves + map->move_count ? move[1].to_bytes : map->capacity_bytes;
    return MIN(offset_bytes - distance_of(*move), limit_bytes);
}

void map_request(const address_map *map, block_request *request) {
    uint64_t offset_bytes = request->offset_bytes;
    if (!map->move_count) {
        uint64_t piece = offset_bytes / SCALED_BYTES;
        request->offset_bytes =
            (uint64_t)((double)piece * map->scale) * SCALED_BYTES + offset_bytes % SCALED_BYTES;
        return;
    }
    request->offset_bytes = packed_offset(map, offset_bytes);
    if (request->op == OP_DISCARD)
        request->size_bytes =
            MIN(request->size_bytes,
                packed_offset(map, offset_bytes + request->size_bytes) - request->offset_bytes);
}
