/*
 * The flash translation layer: where each unit lies, and what writing one costs.
 *
 * The FTL has no clock. It changes its tables at once, and emits the flash operations that the change needs.
 *
 * The starting contents are never written out. A unit that the map has not seen is where the starting state
 * put it: nowhere (fresh), in order (filled), or where it lies in one die that was aged (the other states).
 */
#pragma once

#include "common/csrc/random.h"
#include "device_models/csrc/flash/ftl/block_pool.h"
#include "device_models/csrc/flash/ftl/scatter.h"
#include "device_models/csrc/flash/ftl/unit_map.h"
#include "device_models/csrc/flash/layout.h"
#include "device_models/csrc/flash/observer.h"

/*
 * Receives the operations of one die, in the order in which they must run. Without `emit`, programs are only
 * counted. With no sink at all, the work is part of setting up the starting state, and is not counted.
 */
typedef struct flash_sink flash_sink;
struct flash_sink {
    void (*emit)(flash_sink *self, flash_action action, uint64_t page, uint32_t transfer_bytes,
                 bool collecting);
    device_counters *counters;
};

/* A block that is being written, from its start. */
typedef struct {
    uint32_t block, slots_used;
} frontier;

/* The full block of a stream that last lost data, and how many of the stream's losses in a row it has had. */
typedef struct {
    uint32_t block, losses;
} loss_streak;

/* Who wrote a slot's data. `writer` is the handle plus 1, or 0 for the starting data. */
typedef struct {
    uint8_t writer, stream;
} slot_tag;

/* Units that are programmed together. Without `writers`, they are starting data. */
typedef struct {
    const uint64_t *units;
    const uint8_t *writers;
    uint32_t count, stream;
} unit_batch;

typedef struct {
    frontier place;
    uint32_t logical_block;
    bool in_order;
} log_block;

/* A full SLC cache is folded while the host goes on writing, and is then left out until the drive is idle. */
typedef enum { SLC_FILLING, SLC_FOLDING, SLC_BYPASSED } slc_phase;

/* copying.c must know each pointer here, and each field of `ftl` that ageing changes. */
typedef struct {
    bool started; /* a die is set up when it is first changed */
    block_pool pool;
    uint32_t set;
    uint32_t waiting_units; /* a policy has sent them to this die, which must keep room for them */

    /* For page mapping. */
    void **owners;        /* for each block, see `owner_at`; NULL while the starting state implies them */
    slot_tag **tags;      /* likewise; NULL unless the FTL `keeps_tags` */
    frontier *open;       /* for each stream, the SLC cache's last */
    loss_streak *streaks; /* for each stream; NULL with one write stream */
    uint32_t victim, victim_slots_seen;
    uint32_t move_stream; /* where the victim's data goes, or SORTED_MOVES */
    uint32_t *staged;     /* for sorted moves; see relocation.c */
    uint32_t valid_units, slc_blocks;
    bool levelled_last;
    double moves_owed, moves_per_write; /* in slots, for paced collection */
    double moves_deferred;              /* until the next burst of collection */
    bool is_in_burst;
    slc_phase slc;
    double folds_owed; /* in slots */

    /* For block and hybrid mapping. The log blocks are in order of their last write. */
    frontier *data_blocks;
    log_block *log_blocks;
    uint32_t log_count;
} die_tables;

typedef enum { ROOM_READY, ROOM_COLLECTING, ROOM_FAILED } room_status;

#define SORTED_MOVES UINT32_MAX

/* The drive's policy at work. The context comes first, so that its functions can find the rest. */
typedef struct {
    ssdtwin_context context;
    drive_policy chosen;
    policy_plugin plugin;
    random_stream random;
    uint64_t counters[SSDTWIN_MAX_COUNTERS];
    ssdtwin_die *dies; /* scratch for a choice of die */
    bool starts_afresh;
    error_report *error;
} running_policy;

typedef struct reclaim_units reclaim_units;
typedef struct ftl ftl;
typedef struct zone_map zone_map;

/* What differs between ways of mapping. A die is started before the others are called on it. */
typedef struct {
    bool (*start_die)(ftl *self, uint32_t die);
    bool (*write)(ftl *self, uint32_t die, const unit_batch *batch, flash_sink *sink);
    /* These may be NULL. */
    room_status (*make_room)(ftl *self, uint32_t die, uint32_t stream, uint32_t *room_units,
                             flash_sink *sink);
    bool (*invalidate)(ftl *self, uint64_t slot);
} mapping_ops;

extern const mapping_ops PAGE_MAPPING, LOG_BLOCK_MAPPING;

struct ftl {
    flash_layout layout;
    ftl_config config;
    const mapping_ops *mapping;
    unit_map map; /* 0 for a unit that is as at the start; otherwise see `entry_for` */
    die_tables *dies;
    const zone_map *zones; /* on a zoned drive, in place of the map */
    ftl *aged_die;
    scatter *scatter;      /* only in an aged die that is large: its own starting contents */
    uint32_t *rank_shifts; /* for each die, a rotation of its units against the aged die's */
    uint64_t *batch;       /* scratch for one batch of units */
    uint64_t *batch_slots; /* and for the slots that they leave */
    uint8_t *batch_writers;
    uint32_t *ranks;          /* scratch for one block */
    reclaim_units *reclaim;   /* NULL unless they span dies */
    write_accounts *accounts; /* NULL with one handle and no namespaces */
    uint8_t *heirs; /* in a long run: for each unit, the writer that will replace its starting data */
    bool keeps_tags, is_aged_die;
    uint64_t bytes_since_burst;
    uint32_t dies_in_burst;
    uint32_t
        turns_of_burst; /* counts the beginnings of bursts, and the moments at which they let writes go */
    bool preloads_only_gaps;
    uint64_t owners_bytes, most_table_bytes; /* 0 is no limit */
    flash_observer *observer;
    error_report *error;
    running_policy policy;
};

/* Later failures are also reported to `error`, which must outlive the FTL. */
ftl *ftl_open(const flash_layout *layout, const ftl_config *config, const flash_start *start,
              error_report *error);
void ftl_close(ftl *self);

/* The map's entry for a unit in this slot, which is NO_SLOT if it has been discarded. */
static inline uint64_t entry_for(uint64_t slot) {
    return slot + 2;
}

static inline uint64_t slot_of_entry(uint64_t entry) {
    return entry - 2;
}

/* The unit in a slot of a block, or NO_UNIT. Each is kept one too high, so that zeros are an empty block. */
static inline uint64_t owner_at(const ftl *self, const void *owners, uint32_t index) {
    return number_at(owners, index, self->map.is_wide) - 1;
}

static inline void set_owner(const ftl *self, void *owners, uint32_t index, uint64_t unit) {
    set_number(owners, index, unit + 1, self->map.is_wide);
}

uint64_t ftl_starting_slot(const ftl *self, uint64_t unit);

/* Whether a unit is still as the starting state left it. */
static inline bool ftl_is_unchanged(const ftl *self, uint64_t unit) {
    return !(self->map.spans[unit >> SPAN_BITS] & SPAN_VOID) && !unit_map_get(&self->map, unit);
}

/* NO_SLOT if the unit holds no data. */
static inline uint64_t ftl_slot_of(const ftl *self, uint64_t unit) {
    uint64_t entry = unit_map_get(&self->map, unit);
    if (entry)
        return slot_of_entry(entry);
    return self->map.spans[unit >> SPAN_BITS] & SPAN_VOID ? NO_SLOT : ftl_starting_slot(self, unit);
}

/* Prefetches the table entries that overwriting a slot will change. */
static inline void ftl_prefetch_overwrite(const ftl *self, uint64_t slot) {
    slot_place place = layout_place_of(&self->layout, slot);
    const die_tables *tables = &self->dies[place.die];
    if (tables->pool.valid)
        prefetch(&tables->pool.valid[place.block]);
    if (tables->owners)
        prefetch(&tables->owners[place.block]);
}

/* The same and the slot's owner, for a unit that has been written and whose entry has been prefetched. */
static inline void ftl_prefetch_rewrite(const ftl *self, uint64_t unit) {
    uint64_t entry = self->map.flat ? unit_map_get(&self->map, unit) : 0;
    if (!entry || slot_of_entry(entry) == NO_SLOT)
        return;
    slot_place place = layout_place_of(&self->layout, slot_of_entry(entry));
    const die_tables *tables = &self->dies[place.die];
    if (tables->owners && tables->owners[place.block]) {
        prefetch(&tables->pool.valid[place.block]);
        prefetch((const char *)tables->owners[place.block] + place.index * number_bytes(self->map.is_wide));
    }
}

bool ftl_start_die(ftl *self, uint32_t die);

/* A die's tables, or NULL if they could not be set up. */
static inline die_tables *ftl_die(ftl *self, uint32_t die) {
    return self->dies[die].started || ftl_start_die(self, die) ? &self->dies[die] : NULL;
}

/* Says how many units the die can take in one program, or else does one step of garbage collection. */
room_status ftl_make_room(ftl *self, uint32_t die, uint32_t stream, uint32_t *room_units, flash_sink *sink);

/* As `ftl_make_room`, but goes on with GC until there is room. */
bool ftl_collect_for_room(ftl *self, uint32_t die, uint32_t stream, uint32_t *room_units, flash_sink *sink);

/* Programs up to the units that there was room for. The rest of the last row is padding. */
bool ftl_write(ftl *self, uint32_t die, const unit_batch *batch, flash_sink *sink);

/* Collects as needed and writes up to a row of starting data to stream 0, in no simulated time. */
bool ftl_write_row_at_once(ftl *self, uint32_t die, const uint64_t *units, uint32_t count);

bool ftl_discard(ftl *self, uint64_t first_unit, uint64_t end_unit);

/* For page mapping: one step of idle GC, which also empties the SLC cache. ROOM_READY if nothing is left. */
room_status ftl_idle_gc_step(ftl *self, uint32_t die, flash_sink *sink);
/* For page mapping: idle GC runs until a die with so much data has more erased blocks than this. */
uint32_t ftl_idle_gc_threshold(const ftl *self, uint32_t valid_units);
/* One step of a burst of collection, for a die that `is_in_burst`. */
room_status ftl_burst_step(ftl *self, uint32_t die, flash_sink *sink);
/* The host's writes wait while most dies are in a burst. To wait for the last would leave the others idle. */
static inline bool ftl_holds_writes(const ftl *self) {
    return self->dies_in_burst > self->layout.dies / 2;
}
/* Whether the die's victim is a block of the SLC cache. */
static inline bool ftl_is_folding(const ftl *self, uint32_t die) {
    const die_tables *tables = &self->dies[die];
    return tables->slc_blocks && tables->victim != NO_BLOCK && tables->pool.is_slc[tables->victim];
}
/* For page mapping: whether a die can take a batch more without endangering its collection. */
static inline bool ftl_can_take_more(const ftl *self, uint32_t die) {
    const die_tables *tables = &self->dies[die];
    return tables->valid_units + tables->waiting_units + self->layout.units_per_batch.value <=
           self->layout.most_units_per_die;
}
/* For page mapping: collects, in no simulated time, as far as pacing would have kept a die ahead. */
bool ftl_regain_headroom(ftl *self, uint32_t die);
/* For page mapping: finishes any GC that has begun, in no simulated time. */
bool ftl_finish_victim(ftl *self, uint32_t die);

bool ftl_page_is_slc(const ftl *self, uint32_t die, uint64_t page);
void ftl_read_wear(const ftl *self, wear_summary *wear);
void ftl_forget_wear(ftl *self);
/* Clears the accounts and the policy's counters. */
void ftl_forget_counts(ftl *self);

/* Fails, with a remedy, if tables of this size would not fit in memory. */
bool ftl_check_memory(const ftl *self, uint64_t table_bytes);
/* The least size of the tables once every unit has been written. */
uint64_t ftl_full_table_bytes(const ftl *self);

/* For the mappings. */

/* Gives a block its table of owners, with no unit in it. */
bool ftl_clear_owners(ftl *self, uint32_t die, uint32_t block);

void ftl_emit_pages(const ftl *self, flash_action action, uint64_t slot, uint32_t count, bool collecting,
                    flash_sink *sink);

/* Emits, or only counts, the operations on the pages that hold `count` slots from the start of a row. */
static inline void ftl_emit(const ftl *self, flash_action action, uint64_t slot, uint32_t count,
                            bool collecting, flash_sink *sink) {
    const flash_layout *layout = &self->layout;
    if (sink && sink->emit) {
        ftl_emit_pages(self, action, slot, count, collecting, sink);
    } else if (sink && action == FLASH_PROGRAM) {
        uint64_t pages =
            (((uint64_t)count << layout->unit_shift) + layout->page_bytes - 1) >> layout->page_shift;
        sink->counters->pages_programmed += pages;
        if (collecting)
            sink->counters->gc_pages_programmed += pages;
        else if (layout->slc_blocks_per_die &&
                 ftl_page_is_slc(self, layout_die_of_slot(layout, slot), layout_page_of(layout, slot, 0)))
            sink->counters->slc_pages_programmed += pages;
    }
}

/* Erases a block with nothing valid, and makes it free. */
void ftl_erase(ftl *self, uint32_t die, uint32_t block, flash_sink *sink);

static inline bool ftl_record_place(ftl *self, uint64_t unit, uint64_t from_slot, uint64_t slot) {
    OBSERVE(self->observer, .kind = NOTE_PLACED, .unit = unit, .slot = slot, .from_slot = from_slot);
    return unit_map_set(&self->map, unit, entry_for(slot), self->error);
}

static inline uint32_t ftl_take_free_block(const ftl *self, die_tables *tables) {
    return pool_take_free(&tables->pool, self->config.wear_levelling != LEVELLING_NONE);
}
