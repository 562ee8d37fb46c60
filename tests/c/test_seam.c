/* The seam's contract on every back end, and the laws of virtual time. */
#include "common/csrc/numbers.h"
#include "device_models/csrc/flash/flash.h"
#include "simulator/csrc/seam/backend_ops.h"
#include "tests/c/check.h"

#include <stdalign.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = IO_ALIGNMENT_BYTES, BLOCKS = 16, MIB = 1 << 20 };

static error_report error;
static alignas(BLOCK) char written[BLOCKS][BLOCK], read_back[BLOCKS][BLOCK];

enum { READ_NS = 100000, PROGRAM_NS = 500000 };

/* 4 dies and 8 MiB, with free transfers. */
static device *open_small_drive(void) {
    flash_config config = {.state = STATE_FRESH,
                           .geometry = {4, 1, 1, 1, 32, 32, 4096},
                           .striping.order = {LEVEL_CHANNEL, LEVEL_PACKAGE, LEVEL_DIE, LEVEL_PLANE},
                           .timing = {.read_ns = {READ_NS}, .program_ns = {PROGRAM_NS}},
                           .host.queue_depth = 32,
                           .ftl.overprovisioning = 1};
    device *drive = flash_open(&config, &(flash_start){0}, &error);
    CHECK(drive);
    return drive;
}

static seam *open_model(device **drives, uint32_t count, uint32_t cores) {
    seam *io =
        seam_open_modelled(drives, count, &(host_profile){.cores = cores, .cost.tuple_ns = 1000}, &error);
    CHECK(io);
    return io;
}

static io_file *create_file(seam *io, uint32_t drive, uint64_t size_bytes) {
    io_file *file = io_file_open(io, drive, ".", FILE_SCRATCH, &error);
    CHECK(file && io_file_extend(io, file, size_bytes, &error));
    return file;
}

static void enqueue_blocks(io_queue *queue, io_file *file, request_op op, uint32_t count) {
    for (uint32_t block = 0; block < count; block++)
        io_enqueue(queue, &(io_request){.file = file,
                                        .buffer = op == OP_READ ? read_back[block] : written[block],
                                        .offset_bytes = (uint64_t)block * BLOCK,
                                        .tag = block,
                                        .size_bytes = BLOCK,
                                        .op = op});
}

static void submit_and_reap(seam *io, io_queue *queue, uint32_t count) {
    io_completion done[BLOCKS];
    CHECK(io_submit(io, queue, &error));
    CHECK_EQUAL(io_reap(io, queue, count, BLOCKS, done, &error), count);
    for (uint32_t index = 0; index < count; index++)
        CHECK(done[index].request.offset_bytes == done[index].request.tag * BLOCK &&
              done[index].completed_ns >= done[index].submitted_ns);
}

static void files_keep_their_bytes(seam *io) {
    io_file *file = create_file(io, 0, sizeof written);
    io_queue *queue = io_queue_open(io, BLOCKS, &error);
    CHECK(queue);
    for (int block = 0; block < BLOCKS; block++)
        memset(written[block], block + 1, BLOCK);
    memset(read_back, 0, sizeof read_back);
    enqueue_blocks(queue, file, OP_WRITE, BLOCKS);
    CHECK_EQUAL(io_queue_room(queue), 0);
    submit_and_reap(io, queue, BLOCKS);
    io_enqueue(queue, &(io_request){.file = file, .op = OP_FLUSH});
    submit_and_reap(io, queue, 1);
    enqueue_blocks(queue, file, OP_READ, BLOCKS);
    submit_and_reap(io, queue, BLOCKS);
    CHECK(!memcmp(written, read_back, sizeof written));

    error_report shrunk = {0};
    io_completion done;
    CHECK(!ftruncate(file->descriptor, 0));
    enqueue_blocks(queue, file, OP_READ, BLOCKS);
    CHECK(io_submit(io, queue, &error));
    CHECK(io_reap(io, queue, 1, 1, &done, &shrunk) < 0 && strstr(shrunk.message, "shrunk"));
    io_queue_close(io, queue);
    CHECK(io_file_delete(io, file, &error));
}

typedef struct {
    seam *io;
    seam_lock *lock;
    int next_ticket, turn, served;
} turnstile;

static void take_turns(void *argument) {
    turnstile *gate = argument;
    lock_acquire(gate->io, gate->lock);
    int own = gate->next_ticket++;
    for (int round = 0; round < 50; round++) {
        while (gate->turn % 4 != 3 - own)
            CHECK(lock_wait(gate->io, gate->lock));
        seam_charge(gate->io, WORK_TUPLE, 1);
        gate->served += gate->turn++ == 4 * round + 3 - own;
        lock_signal(gate->io, gate->lock);
    }
    lock_release(gate->io, gate->lock);
}

static void run_four_tasks(seam *io, void (*body)(void *), void *argument) {
    seam_task *tasks[4];
    for (size_t index = 0; index < COUNT_OF(tasks); index++) {
        tasks[index] = task_start(io, body, argument, &error);
        CHECK(tasks[index]);
    }
    for (size_t index = 0; index < COUNT_OF(tasks); index++)
        task_join(io, tasks[index]);
}

static void keeps_the_contract(seam *io) {
    files_keep_their_bytes(io);
    turnstile gate = {.io = io, .lock = lock_create(io, &error)};
    run_four_tasks(io, take_turns, &gate);
    CHECK_EQUAL(gate.served, 200);
    lock_destroy(io, gate.lock);
    seam_close(io);
}

static void compute_for_3_ms(void *io) {
    seam_charge(io, WORK_TUPLE, 3000);
}

static void tasks_share_the_cores(void) {
    for (uint32_t cores = 1; cores <= 8; cores *= 2) {
        seam *io = open_model(NULL, 0, cores);
        run_four_tasks(io, compute_for_3_ms, io);
        seam_facts facts;
        CHECK_EQUAL(seam_now_ns(io), 12000000 / MIN(cores, 4));
        CHECK(seam_finish(io, &facts, &error));
        CHECK_EQUAL(facts.cpu_ns, 12000000);
        seam_close(io);
    }
}

static void work_overlaps_io_and_drives_share_a_clock(void) {
    device *drives[] = {open_small_drive(), open_small_drive()};
    seam *io = open_model(drives, 2, 1);
    io_file *files[] = {create_file(io, 0, MIB), create_file(io, 1, MIB)};
    io_queue *queue = io_queue_open(io, BLOCKS, &error);
    /* Two pages for each die of both drives, while the task computes for less than that. */
    enqueue_blocks(queue, files[0], OP_WRITE, 8);
    enqueue_blocks(queue, files[1], OP_WRITE, 8);
    CHECK(io_submit(io, queue, &error));
    seam_charge(io, WORK_TUPLE, 700);
    submit_and_reap(io, queue, 16);
    CHECK_EQUAL(seam_now_ns(io), 2 * PROGRAM_NS);
    /* Now the work outlasts the read. */
    enqueue_blocks(queue, files[1], OP_READ, 1);
    CHECK(io_submit(io, queue, &error));
    seam_charge(io, WORK_TUPLE, 700);
    io_completion done;
    CHECK_EQUAL(io_reap(io, queue, 1, 1, &done, &error), 1);
    CHECK_EQUAL(done.completed_ns, 2 * PROGRAM_NS + READ_NS);
    CHECK_EQUAL(seam_now_ns(io), 2 * PROGRAM_NS + 700000);
    io_queue_close(io, queue);
    CHECK(io_file_delete(io, files[0], &error) && io_file_delete(io, files[1], &error));
    seam_close(io);
    device_close(drives[0]);
    device_close(drives[1]);
}

static void deleted_space_is_trimmed_and_reused(void) {
    static run_statistics seen;
    device *drive = open_small_drive();
    seam *io = open_model(&drive, 1, 1);
    CHECK(seam_attach_meter(io, &seen, NULL, NULL, &error));
    io_file *first = create_file(io, 0, MIB), *second = create_file(io, 0, MIB);
    io_queue *queue = io_queue_open(io, BLOCKS, &error);
    enqueue_blocks(queue, first, OP_WRITE, BLOCKS);
    submit_and_reap(io, queue, BLOCKS);
    CHECK(io_file_delete(io, first, &error));
    CHECK_EQUAL(seen.counts.bytes[OP_DISCARD], MIB);

    io_file *third = create_file(io, 0, 3 * MIB);
    uint64_t at_bytes = 0;
    CHECK(io_file_locate(io, third, BLOCK, &at_bytes) == MIB - BLOCK && at_bytes == BLOCK);
    CHECK(io_file_locate(io, third, MIB, &at_bytes) == 2 * MIB && at_bytes == 2 * MIB);
    enqueue_blocks(queue, third, OP_READ, BLOCKS);
    submit_and_reap(io, queue, BLOCKS);
    device_counters counters;
    device_read_counters(drive, &counters);
    CHECK_EQUAL(counters.pages_read, 0);

    error_report full = {0};
    CHECK(!io_file_extend(io, third, 7 * MIB + 1, &full) && strstr(full.message, "larger drive"));
    CHECK(io_file_extend(io, third, 7 * MIB, &error));
    io_queue_close(io, queue);
    CHECK(io_file_delete(io, second, &error) && io_file_delete(io, third, &error));
    seam_close(io);
    device_close(drive);
}

static void wait_for_ever(void *argument) {
    turnstile *gate = argument;
    lock_acquire(gate->io, gate->lock);
    gate->served += !lock_wait(gate->io, gate->lock);
    lock_release(gate->io, gate->lock);
}

static void a_deadlock_is_an_error(void) {
    seam *io = open_model(NULL, 0, 1);
    turnstile gate = {.io = io, .lock = lock_create(io, &error)};
    run_four_tasks(io, wait_for_ever, &gate);
    CHECK_EQUAL(gate.served, 4);
    seam_facts facts;
    error_report deadlock = {0};
    CHECK(!seam_finish(io, &facts, &deadlock) && strstr(deadlock.message, "waiting"));
    lock_destroy(io, gate.lock);
    seam_close(io);
}

int main(void) {
    device *drive = open_small_drive();
    keeps_the_contract(open_model(&drive, 1, 2));
    device_close(drive);
    for (io_engine_kind engine = IO_ENGINE_URING; engine <= IO_ENGINE_AUTO; engine++) {
        error_report refused = {0};
        seam *io = seam_open_physical(engine, &refused);
        CHECK(io || engine < IO_ENGINE_THREADS);
        if (io)
            keeps_the_contract(io);
        else
            printf("%s\n", refused.message);
    }
    tasks_share_the_cores();
    work_overlaps_io_and_drives_share_a_clock();
    deleted_space_is_trimmed_and_reused();
    a_deadlock_is_an_error();
    CHECK_EQUAL(error.kind, ERROR_NONE);
    return 0;
}
