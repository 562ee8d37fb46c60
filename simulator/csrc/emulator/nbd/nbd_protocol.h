/* The numbers of the NBD protocol, from its specification (doc/proto.md of the NetworkBlockDevice project).
 */
#pragma once

#include <stdint.h>

#define NBD_GREETING_MAGIC UINT64_C(0x4e42444d41474943)
#define NBD_OPTION_MAGIC UINT64_C(0x49484156454f5054)
#define NBD_OPTION_REPLY_MAGIC UINT64_C(0x3e889045565a9)
#define NBD_OPTION_ERROR(number) (UINT32_C(1) << 31 | (number))

enum { NBD_REQUEST_MAGIC = 0x25609513, NBD_REPLY_MAGIC = 0x67446698 };
enum { NBD_CLIENT_FLAGS_BYTES = 4, NBD_OPTION_BYTES = 16, NBD_REQUEST_BYTES = 28, NBD_REPLY_BYTES = 16 };

enum { NBD_FIXED_NEWSTYLE = 1, NBD_NO_ZEROES = 2 };
enum { NBD_OPT_EXPORT_NAME = 1, NBD_OPT_ABORT = 2, NBD_OPT_LIST = 3, NBD_OPT_INFO = 6, NBD_OPT_GO = 7 };
enum { NBD_REP_ACK = 1, NBD_REP_SERVER = 2, NBD_REP_INFO = 3 };
enum { NBD_ERR_UNSUPPORTED = 1, NBD_ERR_INVALID = 3, NBD_ERR_SHUTDOWN = 7, NBD_ERR_TOO_BIG = 9 };
enum { NBD_INFO_EXPORT = 0, NBD_INFO_DESCRIPTION = 2, NBD_INFO_BLOCK_SIZE = 3 };

enum {
    NBD_HAS_FLAGS = 1 << 0,
    NBD_SEND_FLUSH = 1 << 2,
    NBD_SEND_FUA = 1 << 3,
    NBD_ROTATIONAL = 1 << 4,
    NBD_SEND_TRIM = 1 << 5,
    NBD_SEND_WRITE_ZEROES = 1 << 6,
    NBD_CAN_MULTI_CONN = 1 << 8
};

enum {
    NBD_CMD_READ = 0,
    NBD_CMD_WRITE = 1,
    NBD_CMD_DISCONNECT = 2,
    NBD_CMD_FLUSH = 3,
    NBD_CMD_TRIM = 4,
    NBD_CMD_WRITE_ZEROES = 6
};
enum { NBD_CMD_FUA = 1, NBD_CMD_NO_HOLE = 2 };
enum { NBD_EIO = 5, NBD_EINVAL = 22, NBD_ENOSPC = 28, NBD_ESHUTDOWN = 108 };

/* Numbers are big-endian. These two move the cursor past one. */

static inline uint64_t nbd_take(const uint8_t **cursor, int size_bytes) {
    uint64_t value = 0;
    while (size_bytes--)
        value = value << 8 | *(*cursor)++;
    return value;
}

static inline void nbd_put(uint8_t **cursor, int size_bytes, uint64_t value) {
    while (size_bytes--)
        *(*cursor)++ = (uint8_t)(value >> 8 * size_bytes);
}
