/*
 * A flash drive's policy, as a table of hooks. A plug-in is one C file that includes this header and defines
 *
 *     const ssdtwin_policy policy = {.version = 1, .choose_victim = my_victim};
 *
 * A hook that is left out does what the profile says. Every answer is checked, and one that is not allowed
 * ends the run with an error. A view is valid only until its hook returns.
 *
 * Several drives can use the table at once, on different threads. So keep all state in the context's memory,
 * and none in static variables.
 *
 *   UNIT    The piece of the host's addresses that the FTL maps as one, usually 4 KiB.
 *   SLOT    A place in flash for one unit.
 *   BLOCK   What is erased as one. Blocks are numbered within their die.
 *   STREAM  A series of blocks, of which each die has one open. The streams for the host's writes are
 *           numbered from 0, and those for data that garbage collection moves follow them.
 *   VICTIM  The block that garbage collection is emptying.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SSDTWIN_POLICY_VERSION = 1,
    SSDTWIN_MAX_STREAMS = 64, /* of each kind */
    SSDTWIN_MAX_PARAMETERS = 16,
    SSDTWIN_MAX_COUNTERS = 16,
    SSDTWIN_NO_STREAM = -1,
    SSDTWIN_USUAL_DIE = -1 /* for a write, any die that is free; for moved data, the victim's */
};

typedef struct {
    uint64_t units;
    uint32_t unit_bytes;
    uint32_t dies, channels; /* a die is on channel `die % channels` */
    uint32_t blocks_per_die, slots_per_block;
    uint32_t write_streams, move_streams;
    uint32_t handles, gc_choices; /* the profile's ftl.streams and ftl.gc_choices */
} ssdtwin_drive;

typedef struct ssdtwin_context ssdtwin_context;
struct ssdtwin_context {
    ssdtwin_drive drive;
    uint64_t clock;           /* the units that the host has written so far */
    const double *parameters; /* in the table's order, as are the counters */
    uint64_t *counters;
    /* The policy's memory, which starts as zeros. It is saved with the drive, so keep no pointers in it. */
    void *state;
    void *units;  /* a record for each unit */
    void *blocks; /* a record for each block, at its `index` */
    /* From 0 up to `limit`, and fixed by the run's seed. */
    uint64_t (*random_below)(const ssdtwin_context *self, uint64_t limit);
    /* Ends the run with this message. The hook must still return. */
    void (*fail)(const ssdtwin_context *self, const char *message);
};

/* A unit that is leaving the write cache. One that the host rewrites while it is cached is seen once. */
typedef struct {
    uint64_t unit;
    uint32_t handle;    /* the host's placement handle, or 0 */
    int32_t old_stream; /* of the block that has the unit's old data, or SSDTWIN_NO_STREAM */
} ssdtwin_write;

typedef struct {
    uint32_t die, block;
    uint32_t index; /* among all the drive's blocks */
    uint32_t stream, valid, erases;
} ssdtwin_block;

typedef struct {
    uint64_t unit;
    uint32_t handle; /* with which the host wrote it */
    ssdtwin_block victim;
} ssdtwin_move;

typedef struct {
    bool is_allowed; /* it has room, and the unit's namespace may use it */
    bool is_collecting;
    uint32_t valid_units, free_blocks;
    uint32_t waiting_units; /* those that the policy has sent to it, and that it has yet to take */
} ssdtwin_die;

typedef struct {
    uint64_t unit;
    uint32_t stream;
    int32_t victim_die;      /* -1 for a write */
    const ssdtwin_die *dies; /* all the drive's */
} ssdtwin_die_choice;

/* A die that could collect now, and does not have to. */
typedef struct {
    uint32_t die, valid_units, free_blocks;
    uint32_t reserved_blocks; /* the free blocks that the host's writes cannot have */
    uint32_t victim_valid;    /* in the victim or, if it has none, in its emptiest block */
    bool has_victim;
    bool is_idle; /* the drive has had no commands for ftl.idle_after; otherwise a write waits */
    bool usual;   /* what the profile would answer */
} ssdtwin_collection;

/* One die's blocks. The arrays have an element for each, and there is at least one candidate. */
typedef struct {
    uint32_t die;
    uint32_t emptiest; /* with several write streams, it passes over a block that a log is overwriting */
    uint32_t most_valid, seals;
    const uint32_t *valid; /* the slots with current data; far higher for a block that is not full */
    const uint32_t *sealed_at, *erases;
    const uint8_t *streams;
} ssdtwin_blocks;

/* Whether a block is full, and has enough stale slots to be worth collecting. */
#define SSDTWIN_IS_CANDIDATE(blocks, block) ((blocks)->valid[block] <= (blocks)->most_valid)
/* The blocks that the die has filled since this one, plus 1. */
#define SSDTWIN_AGE(blocks, block) ((blocks)->seals - (blocks)->sealed_at[block])

typedef enum {
    SSDTWIN_READ,
    SSDTWIN_WRITE,   /* a program of waiting writes, or else a step of the collection that it needs first */
    SSDTWIN_COLLECT, /* a read or a program of garbage collection */
    SSDTWIN_ERASE,
    SSDTWIN_RESUME /* of the program or the erase that was suspended */
} ssdtwin_operation_kind;

typedef struct {
    ssdtwin_operation_kind kind;
    int32_t queue;  /* the job, tenant or CPU that waits for it, or -1 if none does */
    int32_t stream; /* of a write, else SSDTWIN_NO_STREAM */
    uint64_t size_bytes;
    int64_t waited_ns;
} ssdtwin_operation;

/* What a free die could do next: at least two operations, with its oldest 32 reads among them. */
typedef struct {
    uint32_t die, count;
    uint32_t usual; /* the position of the one that the profile would choose */
    int64_t now_ns;
    const ssdtwin_operation *waiting;
} ssdtwin_operations;

/*
 * What the policy promises, so that large drives are quick to age and their long run is quick to find. Each
 * promise includes those above it. A promise that is not kept gives wrong results.
 */
typedef enum {
    SSDTWIN_PROMISES_NOTHING,
    /* It acts alike on a smaller drive with a sample of the units, since its thresholds come from `drive`. */
    SSDTWIN_PROMISES_TO_SCALE,
    /* It chooses only victims and operations, and keeps no memory. So one die can be aged for all. */
    SSDTWIN_PROMISES_NO_MEMORY,
    /* Under uniform writes its victim is the oldest block, or the emptiest. So ageing has a closed form. */
    SSDTWIN_PROMISES_THE_OLDEST,
    SSDTWIN_PROMISES_THE_EMPTIEST
} ssdtwin_promise;

/* `--set policy.NAME=VALUE` replaces the value. If `least` and `most` are equal, any number is allowed. */
typedef struct {
    const char *name;
    double value, least, most;
} ssdtwin_parameter;

typedef struct {
    uint32_t version; /* that of the header which the policy was written for */
    ssdtwin_promise promise;
    ssdtwin_parameter parameters[SSDTWIN_MAX_PARAMETERS];
    const char *counters[SSDTWIN_MAX_COUNTERS];
    uint32_t state_bytes, bytes_per_unit, bytes_per_block;
    uint32_t write_streams, move_streams; /* for `place_write` and `place_move` */
    /* `place_move` is asked only for a victim's first unit. A die then reserves one free block in all. */
    bool keeps_victims_together;

    /* Called once on each drive, before the rest. */
    void (*start)(const ssdtwin_context *self);

    /* Returns a stream below `write_streams`. */
    uint32_t (*place_write)(const ssdtwin_context *self, const ssdtwin_write *write);
    /* Returns one of the `move_streams` that follow the drive's `write_streams`. */
    uint32_t (*place_move)(const ssdtwin_context *self, const ssdtwin_move *move);

    /* Each returns an allowed die, or SSDTWIN_USUAL_DIE. Moved units go a program's worth at a time. */
    int32_t (*choose_write_die)(const ssdtwin_context *self, const ssdtwin_die_choice *choice);
    int32_t (*choose_move_die)(const ssdtwin_context *self, const ssdtwin_die_choice *choice);

    /* Whether the die does a step of collection: it moves a program's worth of units, or erases its victim.
     */
    bool (*should_collect)(const ssdtwin_context *self, const ssdtwin_collection *die);
    /* Returns a candidate's block number. */
    uint32_t (*choose_victim)(const ssdtwin_context *self, const ssdtwin_blocks *blocks);
    /* Returns a position in `waiting`. */
    uint32_t (*choose_operation)(const ssdtwin_context *self, const ssdtwin_operations *operations);

    /* A stream has opened a block; a block has become the victim; the host has discarded units. */
    void (*on_open)(const ssdtwin_context *self, const ssdtwin_block *block);
    void (*on_collect)(const ssdtwin_context *self, const ssdtwin_block *victim);
    void (*on_discard)(const ssdtwin_context *self, uint64_t first_unit, uint64_t count);
} ssdtwin_policy;
