/* Buffers for requests' data. Some are kept for reuse, because fresh pages take longer to map than to fill.
 */
#pragma once

#include "common/csrc/error.h"
#include "common/csrc/fifo.h"

#include <stdint.h>

enum { PAYLOAD_SIZES = 32 };

/* Start from zeroed memory. */
typedef struct {
    fifo_link *spare[PAYLOAD_SIZES]; /* by the logarithm of their size */
    uint64_t spare_bytes, taken_bytes;
} payload_pool;

/* The memory that a buffer for so many bytes takes. */
uint32_t payload_room_bytes(uint32_t size_bytes);

uint8_t *payload_take(payload_pool *pool, uint32_t size_bytes, error_report *error);
void payload_give(payload_pool *pool, uint8_t *payload, uint32_t size_bytes);
void payload_pool_free(payload_pool *pool);
