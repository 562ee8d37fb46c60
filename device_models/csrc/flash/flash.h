/* The flash drive. Its configuration mirrors a profile, whose schema explains each field and checks its
 * range. */
#pragma once

#include "common/csrc/job.h"
#include "device_models/csrc/controller/config.h"
#include "device_models/csrc/device.h"
#include "device_models/include/ssdtwin_policy.h"

/* A drive that is to be settled opens steady, for `flash_settle` to go on from. */
typedef enum { STATE_FRESH, STATE_FILLED, STATE_STEADY, STATE_RESTED, STATE_SETTLED } drive_state;
typedef enum { DOMAIN_DIE, DOMAIN_PACKAGE, DOMAIN_CHANNEL } striping_domain;
typedef enum { LEVEL_CHANNEL, LEVEL_PACKAGE, LEVEL_DIE, LEVEL_PLANE } striping_level;
typedef enum { CELL_SLC, CELL_MLC, CELL_TLC, CELL_QLC } cell_type;
typedef enum { SUSPEND_NONE, SUSPEND_ERASE, SUSPEND_PROGRAM_AND_ERASE } suspension_support;
typedef enum { MAPPING_PAGE, MAPPING_BLOCK, MAPPING_HYBRID, MAPPING_IN_PLACE } mapping_scheme;
typedef enum { PLACEMENT_STATIC, PLACEMENT_DYNAMIC } write_placement;
typedef enum {
    VICTIM_GREEDY,
    VICTIM_COST_BENEFIT,
    VICTIM_FIFO,
    VICTIM_D_CHOICES,
    VICTIM_CUSTOM
} victim_policy;
typedef enum { LEVELLING_NONE, LEVELLING_DYNAMIC, LEVELLING_STATIC } wear_policy;
typedef enum { ISOLATION_INITIAL, ISOLATION_PERSISTENT } handle_isolation;
typedef enum { OWNS_NOTHING, OWNS_DIES, OWNS_CHANNELS } namespace_ownership;

enum { STRIPING_LEVELS = 4, MAX_PAGE_TYPES = 4, MAX_HANDLES = 64, MAX_NAMESPACES = 64 };

typedef struct {
    uint32_t channels, packages, dies, planes, blocks, pages, page_bytes;
} geometry_config;

typedef struct {
    uint32_t chunk_bytes; /* 0: a page or a mapping unit, whichever is larger */
    striping_domain domain;
    striping_level order[STRIPING_LEVELS];
} striping_config;

typedef struct {
    int64_t read_ns[MAX_PAGE_TYPES], program_ns[MAX_PAGE_TYPES]; /* one for each bit of a cell */
    int64_t partial_read_ns;                                     /* 0: as for a whole page */
    int64_t mixed_program_ns;
    int64_t erase_ns, suspend_ns, suspend_interval_ns, resume_ns;
    double variation, retry_chance;
} timing_config;

typedef struct {
    cell_type cell;
    bool multi_plane, independent_planes, interleave, read_priority;
    suspension_support suspension;
    uint32_t max_suspensions;
} chip_config;

typedef struct {
    uint64_t bytes_per_s; /* 0: unlimited */
    int64_t command_ns;
} channel_config;

typedef struct {
    double overprovisioning;
    uint32_t unit_bytes; /* 0: a page */
    mapping_scheme mapping;
    uint32_t log_blocks;
    write_placement placement;
    victim_policy gc;
    uint32_t gc_choices;
    bool gc_paced, hot_cold;
    uint64_t gc_every_bytes; /* 0: after every write */
    wear_policy wear_levelling;
    uint32_t wear_gap, idle_free_blocks;
    double idle_free_share;
    int64_t idle_after_ns;
    uint64_t map_cache_bytes; /* 0: the whole table is in memory */
    uint32_t map_line_bytes;  /* 0: a mapping unit */
    bool map_joins_misses;
    double fold_ratio; /* the SLC cache's */
    uint32_t streams;  /* the placement handles; 0 is 1 */
    handle_isolation isolation;
    uint32_t reclaim_unit_dies; /* 0: each die opens and collects its blocks by itself */
} ftl_config;

typedef struct {
    uint32_t count; /* 0: the drive is not divided */
    uint32_t shares[MAX_NAMESPACES];
    namespace_ownership own[MAX_NAMESPACES];
} namespaces_config;

typedef struct {
    uint64_t size_bytes; /* 0: none */
    int64_t read_ns, program_ns, fold_ns;
} slc_config;

typedef struct {
    drive_state state;
    double used;
    geometry_config geometry;
    striping_config striping;
    timing_config timing;
    chip_config flash;
    channel_config channel;
    host_config host;
    firmware_config firmware;
    cache_config cache;
    ftl_config ftl;
    slc_config slc_cache;
    namespaces_config namespaces;
} flash_config;

/* The caller keeps the table and the values. Saved memory goes back only to a policy with the same `digest`.
 */
typedef struct {
    const ssdtwin_policy *table; /* NULL: none */
    const double *parameters;
    uint32_t digest;
} policy_plugin;

/* Reads or writes the next bytes of a saved drive, and says whether it could. */
typedef bool (*state_transfer)(void *data, size_t size_bytes);

/* How much of its writes a drive remembers: none, enough for `flash_long_run`, or enough for `flash_settle`.
 */
typedef enum { LOG_NOTHING, LOG_SAMPLE, LOG_EVERYTHING } write_logging;

typedef struct {
    uint64_t seed;
    job_control *job;
    write_logging logging;
    policy_plugin plugin;
    state_transfer read_state; /* NULL, unless the drive continues from one that was saved */
    uint64_t most_table_bytes; /* the memory that its tables may take; 0 is no limit */
    /* NULL, or an unused drive with the same FTL, state, policy and seed, whose ageing is copied. */
    const device *aged_original;
} flash_start;

typedef struct {
    uint64_t blocks, total_erases;
    uint32_t least_erases, most_erases;
} wear_summary;

/* What one handle's or one namespace's data has cost. The units include their rows' padding. */
typedef struct {
    uint64_t host_bytes, written_units, moved_units;
} write_account;

typedef struct {
    write_account handles[MAX_HANDLES];
    write_account starting_data; /* what was there before the first run, and so has no handle */
    write_account namespaces[MAX_NAMESPACES];
} write_accounts;

/* The logical capacity, or 0 with an error that names the key to change. */
uint64_t flash_capacity_bytes(const flash_config *config, const ssdtwin_policy *plugin, error_report *error);
/* Writes where each namespace starts and ends. */
bool flash_find_namespaces(const flash_config *config, uint64_t *starts_bytes, uint64_t *ends_bytes,
                           error_report *error);

device *flash_open(const flash_config *config, const flash_start *start, error_report *error);

/* Fails if its tables would outgrow the memory once so many different bytes have been written. */
bool flash_check_memory(const device *drive, uint64_t written_bytes, error_report *error);

void flash_read_wear(const device *drive, wear_summary *wear);
/* All 0 unless the drive has several handles, or namespaces. */
void flash_read_accounts(const device *drive, write_accounts *accounts);
/* In the order of the plug-in's table. */
const uint64_t *flash_policy_counters(const device *drive);
/* Whether the plug-in keeps memory, and the saved drive had none from it. */
bool flash_policy_starts_afresh(const device *drive);

/* From now on, `device_preload` leaves the data that is already there in its place. */
void flash_preload_only_gaps(device *drive);

/* Empties the cache onto the flash, and writes the tables out. The drive must have no commands. */
bool flash_save(device *drive, state_transfer write_state, error_report *error);
