/* Binary blktrace, of version 7 or 8, in either byte order. */
#include "common/csrc/fail.h"
#include "traces/csrc/formats/blktrace_record.h"
#include "traces/csrc/trace_file.h"

#include <inttypes.h>
#include <string.h>

enum { ACTION_HAS_CGROUP = 1 << 8 };

typedef struct {
    uint64_t time_ns, sector, action;
    uint32_t size_bytes, device, cpu, sequence, pid;
    size_t payload_bytes, record_bytes;
} decoded_record;

static bool is_magic(uint32_t word) {
    return word == (BLKTRACE_MAGIC | 7) || word == (BLKTRACE_MAGIC | 8);
}

static uint32_t first_word(const input_file *input) {
    uint32_t word = 0;
    memcpy(&word, input->next, sizeof word);
    return word;
}

static bool recognises(const input_file *input) {
    return input_available(input) >= sizeof(uint32_t) &&
           (is_magic(first_word(input)) || is_magic(__builtin_bswap32(first_word(input))));
}

#define FIELD(record, name, bits) (swapped ? __builtin_bswap##bits((record).name) : (record).name)
#define DECODE(record, action_bits)                                                                          \
    (decoded_record) {                                                                                       \
        FIELD(record, time_ns, 64), FIELD(record, sector, 64), FIELD(record, action, action_bits),           \
            FIELD(record, size_bytes, 32), FIELD(record, device, 32), FIELD(record, cpu, 32),                \
            FIELD(record, sequence, 32), FIELD(record, pid, 32), FIELD(record, payload_bytes, 16),           \
            sizeof(record) + FIELD(record, payload_bytes, 16)                                                \
    }

/* False if the window does not hold the whole record. */
static bool decode(const input_file *input, decoded_record *decoded) {
    bool swapped = !is_magic(first_word(input));
    uint32_t version = (swapped ? __builtin_bswap32(first_word(input)) : first_word(input)) & 0xff;
    if (version == 7 && input_available(input) >= sizeof(blktrace_record_v7)) {
        blktrace_record_v7 record;
        memcpy(&record, input->next, sizeof record);
        *decoded = DECODE(record, 32);
    } else if (version == 8 && input_available(input) >= sizeof(blktrace_record_v8)) {
        blktrace_record_v8 record;
        memcpy(&record, input->next, sizeof record);
        *decoded = DECODE(record, 64);
    } else {
        return false;
    }
    return input_available(input) >= decoded->record_bytes;
}

static read_result take_record(input_file *input, decoded_record *record, error_report *error) {
    if (UNLIKELY(!recognises(input) || !decode(input, record))) {
        if (!input_refill(input, error))
            return READ_FAILED;
        if (!input_available(input))
            return READ_END;
        if (input_available(input) >= sizeof(uint32_t) && !recognises(input)) {
            FAIL_INPUT(error,
                       "%s, byte %" PRIu64
                       ": no blktrace record starts here, so the file is damaged; copy it "
                       "again, or keep only the bytes before this one",
                       input->source.name, input_position(input));
            return READ_FAILED;
        }
        if (!recognises(input) || !decode(input, record)) {
            FAIL_INPUT(
                error,
                "%s, byte %" PRIu64 ": the trace is truncated %zu bytes into a record; copy it again, or "
                "keep its whole records with `truncate -s %" PRIu64 "`",
                input->source.name, input_position(input), input_available(input), input_position(input));
            return READ_FAILED;
        }
    }
    input->next += record->record_bytes;
    return READ_EVENT;
}

static bool action_of(uint64_t action_word, trace_action *action) {
    /* Notes reuse the action numbers, so they must be ruled out first. */
    uint8_t number = action_word & CATEGORY_NOTIFY ? 0 : action_word & 0xff;
    *action = number == ACTION_ISSUE      ? TRACE_ISSUE
              : number == ACTION_QUEUE    ? TRACE_QUEUE
              : number == ACTION_COMPLETE ? TRACE_COMPLETE
                                          : TRACE_REQUEUE;
    return *action != TRACE_REQUEUE || number == ACTION_REQUEUE;
}

static request_op op_without_data(uint64_t action) {
    return action & (CATEGORY_ZONE_RESET | CATEGORY_ZONE_RESET_ALL) ? OP_ZONE_RESET
           : action & CATEGORY_ZONE_FINISH                          ? OP_ZONE_FINISH
           : action & CATEGORY_ZONE_OPEN                            ? OP_ZONE_OPEN
           : action & CATEGORY_ZONE_CLOSE                           ? OP_ZONE_CLOSE
           : action & CATEGORY_FLUSH                                ? OP_FLUSH
                                                                    : OP_KINDS;
}

static const char *describe_request(const decoded_record *record, block_request *request) {
    *request = (block_request){.time_ns = (int64_t)record->time_ns,
                               .device = record->device,
                               .queue = (uint16_t)record->cpu,
                               .op = OP_KINDS};
    if (request->time_ns > MAX_TRACE_TIME_NS || request->time_ns < -MAX_TRACE_TIME_NS)
        return "the time is over the limit of 73 years";
    if (record->action & CATEGORY_PASSTHROUGH)
        return NULL;
    uint32_t background_bits = CATEGORY_AHEAD | CATEGORY_WRITE;
    request->flags = (record->action & background_bits) == background_bits ? REQUEST_BACKGROUND : 0;
    if (!record->size_bytes) {
        request->op = op_without_data(record->action);
        request->flags |= record->action & CATEGORY_ZONE_RESET_ALL ? REQUEST_ALL_ZONES : 0;
        return set_range(request, (uint128)record->sector * SECTOR_BYTES, 0);
    }
    request->op = record->action & CATEGORY_DISCARD ? OP_DISCARD
                  : record->action & CATEGORY_WRITE ? OP_WRITE
                                                    : OP_READ;
    request->flags |= (uint8_t)((record->action & CATEGORY_FLUSH ? REQUEST_PREFLUSH : 0) |
                                (record->action & CATEGORY_FUA ? REQUEST_FUA : 0));
    if (record->action & CATEGORY_ZONE_APPEND) {
        request->op = OP_WRITE;
        request->flags |= REQUEST_APPEND;
    }
    if (record->action & CATEGORY_WRITE_ZEROES)
        make_zeroing(request);
    return set_range(request, (uint128)record->sector * SECTOR_BYTES, record->size_bytes);
}

static void count_lost_events(trace_file *file, const decoded_record *record) {
    uint64_t origin = (uint64_t)record->device << 32 | record->cpu;
    if (origin == file->last_origin && file->last_sequence && record->sequence > file->last_sequence)
        file->findings.lost_events += record->sequence - file->last_sequence - 1;
    file->last_origin = origin;
    file->last_sequence = record->sequence;
}

/* The kernel names each process once, in the file of whichever CPU it first ran on. */
static void note_process(trace_file *file, const decoded_record *record) {
    size_t cgroup_bytes = record->action & ACTION_HAS_CGROUP ? sizeof(uint64_t) : 0;
    if (record->action & 0xff || record->payload_bytes <= cgroup_bytes)
        return;
    size_t room_bytes = record->payload_bytes - cgroup_bytes;
    const char *name = file->input.next - room_bytes;
    name_table_name_pid(file->processes, record->pid, name, strnlen(name, room_bytes));
}

static read_result read_record(trace_file *file, trace_event *event, error_report *error) {
    decoded_record record;
    do {
        read_result result = take_record(&file->input, &record, error);
        if (result != READ_EVENT)
            return result;
        if (UNLIKELY(record.action & CATEGORY_NOTIFY))
            note_process(file, &record);
        else
            count_lost_events(file, &record);
    } while (!action_of(record.action, &event->action));
    event->process = event->action <= TRACE_QUEUE ? name_table_of_pid(file->processes, record.pid) : 0;
    const char *problem = describe_request(&record, &event->request);
    if (!problem)
        return READ_EVENT;
    FAIL_INPUT(error, "%s, byte %" PRIu64 ": %s, so the file is probably damaged; copy it again",
               file->input.source.name, input_position(&file->input) - record.record_bytes, problem);
    return READ_FAILED;
}

const trace_format BLKTRACE_FORMAT = {
    .name = "blktrace", .has_lifecycle = true, .recognises = recognises, .read_record = read_record};
