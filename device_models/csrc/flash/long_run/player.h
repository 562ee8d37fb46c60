/* Writes a load's units straight to an FTL, untimed, and counts the pages that this programs. */
#pragma once

#include "device_models/csrc/flash/ftl/untimed_writer.h"
#include "device_models/csrc/flash/long_run/unit_source.h"

/* What the timed run showed of one run of the load, at the drive's scale. */
typedef struct {
    double host_units;      /* that left the cache */
    double flash_units;     /* those, with padding and the map's own writes */
    const write_log *rests; /* the idle times; NULL if there is no idle GC */
    double idle_ns;         /* their sum */
    double moves_per_ns;    /* how fast the whole drive collects */
} load_summary;

enum { COMING_RUNS = 8 };

typedef struct {
    flash_sink sink;
    device_counters counters;
    ftl *target;
    job_control *job;
    unit_source *source;
    load_summary load;
    unit_run run;                 /* what is left of the source's last */
    unit_run coming[COMING_RUNS]; /* a ring, which is there to prefetch for; empty at first */
    uint32_t runs_taken;
    untimed_writer writer;
    uint32_t last_lane;
    double rate, fillers_per_unit, fillers_owed, rested_ns, moves_allowed;
    uint64_t units, next_rest_at;
} player;

/* On failure, too, it must be freed. It takes over the source. */
bool player_init(player *self, ftl *target, unit_source *source, const load_summary *load, double rate,
                 job_control *job);
void player_free(player *self);

/* The units that it writes for one run of the load, fillers included. */
double player_pass_units(const player *self);
/* Plays until `units` have been written in all. */
bool play_until(player *self, uint64_t units);
/* Writes a unit that is no part of the load, as starting data. */
bool player_place(player *self, uint64_t unit);
