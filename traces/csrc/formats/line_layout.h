/* How the lines of a table hold requests. Python works it out from the start of the file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_TABLE_COLUMNS = 256 };

typedef enum {
    COLUMN_UNUSED,
    COLUMN_TIME,
    COLUMN_OP, /* a word, or RWBS letters */
    COLUMN_IS_READ,
    COLUMN_IS_WRITE,
    COLUMN_DISKSIM_FLAGS, /* last of that format's five columns: hexadecimal, and bit 0 means a read */
    COLUMN_OFFSET,
    COLUMN_SIZE,
    COLUMN_DEVICE, /* a name */
    COLUMN_DEVICE_NUMBER,
    COLUMN_HOST, /* goes before the device's name */
    COLUMN_MAJOR,
    COLUMN_MINOR,
    COLUMN_LATENCY,
    COLUMN_PID,
    COLUMN_PROCESS,
    COLUMN_FLAGS,  /* those of request.h */
    COLUMN_ACTION, /* blktrace's letter */
    COLUMN_ROLES
} column_role;

typedef struct {
    const char *name;   /* of the format */
    const char *shape;  /* completes "expected ..." */
    const char *header; /* its text, or "" */
    uint64_t header_line;
    char separator; /* a space stands for any run of spaces and tabs */
    uint32_t column_count, number_count;
    column_role roles[MAX_TABLE_COLUMNS]; /* an offset and a size are always among them */
    uint32_t role_bits;                   /* a bit for each role that it has */
    int64_t time_unit_ns, latency_unit_ns;
    uint32_t offset_unit_bytes, size_unit_bytes;
    bool allows_more_columns, allows_blank_op;
    bool time_is_completion;
    bool time_must_be_whole; /* its unit was guessed from that */
    bool has_rows;           /* the lines were made from a frame, so messages speak of rows */
} line_layout;
