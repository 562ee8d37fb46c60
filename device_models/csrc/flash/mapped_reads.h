/*
 * Reading a range whose map entries are in memory. The newest data of each unit is in the write buffer, in
 * flash or, if it was never written or has been discarded, nowhere. Only data in flash takes time.
 */
#pragma once

#include "device_models/csrc/flash/write_buffer.h"

/* Queues the flash reads as parts for `wants`, and returns how many of the range's bytes needed none. */
uint32_t read_mapped(const write_buffer *buffer, reader wants, uint64_t offset_bytes, uint64_t end_bytes);

/* How many bytes of a range hold no data. */
uint64_t unwritten_bytes_in(const write_buffer *buffer, uint64_t offset_bytes, uint64_t end_bytes);
