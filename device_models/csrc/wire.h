/* Something that serves one user at a time, in the order asked: a channel, a host link or a processor. */
#pragma once

#include "common/csrc/numbers.h"

typedef struct {
    double ns_per_byte;
    int64_t free_ns, booked_ns;
} wire;

/* A bandwidth of 0 means that transfers are free. */
static inline wire wire_of(uint64_t bytes_per_s) {
    return (wire){.ns_per_byte = bytes_per_s ? 1e9 / (double)bytes_per_s : 0};
}

/* Books the next free turn, and returns when it ends. */
static inline int64_t wire_book(wire *bus, int64_t now_ns, int64_t duration_ns) {
    bus->free_ns = MAX(bus->free_ns, now_ns) + duration_ns;
    bus->booked_ns += duration_ns;
    return bus->free_ns;
}

static inline int64_t wire_transfer(wire *bus, int64_t now_ns, uint32_t size_bytes) {
    return wire_book(bus, now_ns, nearest_ns(size_bytes * bus->ns_per_byte));
}

/* Leaves out the turns that are booked but still to come, and with them any gaps between those. */
static inline int64_t wire_busy_ns(const wire *bus, int64_t now_ns) {
    return MAX(bus->booked_ns - MAX(bus->free_ns - now_ns, 0), 0);
}
