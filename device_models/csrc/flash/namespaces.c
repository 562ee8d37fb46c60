/*
 * Namespaces that own channels take the first ones. Those that own dies take theirs across the channels that
 * are left, and the rest share the last dies:
 *
 *              channel 0  1  2  3         shares = [1, 1, 1, 1]
 *        first die     A  B  B  B         own = ["channels", "dies", "nothing", "nothing"]
 *        second die    A  B  s  s
 *        third die     A  s  s  s
 *        fourth die    A  s  s  s
 */
#include "device_models/csrc/flash/namespaces.h"

#include "common/csrc/fail.h"

#include <inttypes.h>

set_member layout_member_of(const flash_layout *layout, uint32_t die) {
    division place = divide(die, layout->channels);
    for (uint32_t number = 0;; number++) {
        const die_set *set = &layout->sets[number];
        uint32_t column = place.remainder - set->first_channel;
        uint32_t index = place.quotient * set->channels + column - set->first_index;
        if (column < set->channels && index < set->dies)
            return (set_member){number, index};
    }
}

static uint32_t table_ranks(const flash_layout *layout) {
    return (uint32_t)(layout->table_units / layout->dies);
}

static uint64_t units_of(const flash_layout *layout, uint32_t set) {
    return (uint64_t)layout->sets[set].dies * (layout->units_per_die - table_ranks(layout));
}

static uint64_t first_unit_of(const flash_layout *layout, uint32_t set) {
    uint64_t unit = layout->table_units;
    while (set--)
        unit += units_of(layout, set);
    return unit;
}

unit_home layout_home_in_set(const flash_layout *layout, uint64_t unit) {
    uint32_t set = 0;
    for (unit -= layout->table_units; unit >= units_of(layout, set); set++)
        unit -= units_of(layout, set);
    long_division chunk = divide_long(unit, layout->units_per_chunk);
    uint32_t dies = layout->sets[set].dies;
    return (unit_home){layout_die_in_set(layout, (set_member){set, (uint32_t)(chunk.quotient % dies)}),
                       table_ranks(layout) +
                           (uint32_t)(chunk.quotient / dies) * layout->units_per_chunk.value +
                           chunk.remainder};
}

uint64_t layout_unit_in_set(const flash_layout *layout, unit_home home) {
    set_member member = layout_member_of(layout, home.die);
    division stripe = divide(home.rank - table_ranks(layout), layout->units_per_chunk);
    uint64_t chunk = (uint64_t)stripe.quotient * layout->sets[member.set].dies + member.index;
    return first_unit_of(layout, member.set) + chunk * layout->units_per_chunk.value + stripe.remainder;
}

static uint64_t shares_of(const namespaces_config *config, bool only_of_sharers) {
    uint64_t shares = 0;
    for (uint32_t each = 0; each < config->count; each++)
        shares += only_of_sharers && config->own[each] != OWNS_NOTHING ? 0 : config->shares[each];
    return shares;
}

/* Gives a set to each namespace that owns this kind of part, out of `rest`. */
static bool give_sets(flash_layout *layout, const namespaces_config *config, namespace_ownership kind,
                      die_set *rest, error_report *error) {
    uint64_t all_shares = shares_of(config, false);
    uint64_t parts = kind == OWNS_CHANNELS ? layout->channels.value : layout->dies;
    for (uint32_t each = 0; each < config->count; each++) {
        if (config->own[each] != kind)
            continue;
        if (parts * config->shares[each] % all_shares)
            return FAIL_INPUT(
                error,
                "namespaces.shares: %u in %" PRIu64 " of the drive's %" PRIu64 " %s is no whole "
                "number; give shares that add up to %" PRIu64,
                config->shares[each], all_shares, parts, kind == OWNS_CHANNELS ? "channels" : "dies", parts);
        die_set set = *rest;
        set.dies = (uint32_t)((uint64_t)layout->dies * config->shares[each] / all_shares);
        rest->dies -= set.dies;
        if (kind == OWNS_CHANNELS) {
            set.channels = (uint32_t)(parts * config->shares[each] / all_shares);
            rest->first_channel += set.channels;
            rest->channels -= set.channels;
        } else {
            rest->first_index += set.dies;
        }
        layout->sets[layout->set_count] = set;
        uint64_t first_unit = first_unit_of(layout, layout->set_count);
        layout->namespaces[each] =
            (unit_range){first_unit, first_unit + units_of(layout, layout->set_count++)};
    }
    return true;
}

/* Each of the others gets whole stripes of the last set. */
static bool share_the_rest(flash_layout *layout, const namespaces_config *config, error_report *error) {
    uint32_t set = layout->set_count - 1;
    uint64_t first_unit = first_unit_of(layout, set), start = first_unit;
    uint64_t stripe_units = (uint64_t)layout->sets[set].dies * layout->units_per_chunk.value;
    uint64_t stripes = units_of(layout, set) / stripe_units, all_shares = shares_of(config, true), given = 0;
    for (uint32_t each = 0; all_shares && each < config->count; each++) {
        if (config->own[each] != OWNS_NOTHING)
            continue;
        given += config->shares[each];
        uint64_t end = first_unit + (uint64_t)((uint128)stripes * given / all_shares) * stripe_units;
        if (end == start)
            return FAIL_INPUT(error, "namespaces.shares: namespace %u would be empty; raise its share", each);
        layout->namespaces[each] = (unit_range){start, end};
        start = end;
    }
    return true;
}

bool layout_divide(flash_layout *layout, const flash_config *config, error_report *error) {
    die_set rest = {.channels = layout->channels.value, .dies = layout->dies};
    layout->namespace_count = config->namespaces.count;
    if (!give_sets(layout, &config->namespaces, OWNS_CHANNELS, &rest, error) ||
        !give_sets(layout, &config->namespaces, OWNS_DIES, &rest, error))
        return false;
    if (rest.dies)
        layout->sets[layout->set_count++] = rest;
    if (layout->set_count > 1 && (layout->reordered || layout->dies_per_domain.value > 1))
        return FAIL_INPUT(error,
                          "namespaces.own: a namespace is striped over its own dies; set striping.domain=die "
                          "and striping.order=CWDP");
    uint32_t spanned = config->ftl.reclaim_unit_dies;
    for (uint32_t set = 0; spanned && set < layout->set_count; set++)
        if (layout->sets[set].dies % spanned)
            return FAIL_INPUT(error, "ftl.reclaim_unit_dies: %u does not divide the %u dies of %s; change it",
                              spanned, layout->sets[set].dies,
                              layout->set_count > 1 ? "a namespace" : "the drive");
    return !rest.dies || share_the_rest(layout, &config->namespaces, error);
}
