#include "simulator/csrc/emulator/payload_pool.h"

#include "common/csrc/fail.h"

#include <stdlib.h>

enum { LEAST_ROOM_BITS = 9, MAX_SPARE_BYTES = 64 << 20 };

static int room_bits(uint32_t size_bytes) {
    return 32 - __builtin_clz((size_bytes - 1) | ((1U << LEAST_ROOM_BITS) - 1));
}

uint32_t payload_room_bytes(uint32_t size_bytes) {
    return size_bytes ? 1U << room_bits(size_bytes) : 0;
}

uint8_t *payload_take(payload_pool *pool, uint32_t size_bytes, error_report *error) {
    uint32_t room_bytes = payload_room_bytes(size_bytes);
    fifo_link **spare = &pool->spare[room_bits(size_bytes)], *payload = *spare;
    if (payload) {
        *spare = payload->next;
        pool->spare_bytes -= room_bytes;
    } else {
        payload = allocate(1, room_bytes, error);
    }
    pool->taken_bytes += payload ? room_bytes : 0;
    return (uint8_t *)payload;
}

void payload_give(payload_pool *pool, uint8_t *payload, uint32_t size_bytes) {
    if (!payload)
        return;
    uint32_t room_bytes = payload_room_bytes(size_bytes);
    pool->taken_bytes -= room_bytes;
    /* Those that are kept may be of sizes that nobody asks for any more. */
    if (pool->spare_bytes + room_bytes > MAX_SPARE_BYTES)
        payload_pool_free(pool);
    fifo_link *link = (fifo_link *)payload, **spare = &pool->spare[room_bits(size_bytes)];
    link->next = *spare;
    *spare = link;
    pool->spare_bytes += room_bytes;
}

void payload_pool_free(payload_pool *pool) {
    for (fifo_link **spare = pool->spare; spare < pool->spare + PAYLOAD_SIZES; spare++) {
        while (*spare) {
            fifo_link *next = (*spare)->next;
            free(*spare);
            *spare = next;
        }
    }
    pool->spare_bytes = 0;
}
