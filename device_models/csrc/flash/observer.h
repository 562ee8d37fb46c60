/* A running account of what the flash drive does with data, from which a checker can follow every unit. */
#pragma once

#include "device_models/csrc/flash/flash.h"

typedef enum { FLASH_READ, FLASH_PROGRAM, FLASH_ERASE } flash_action;

typedef enum {
    NOTE_STORED,    /* a write of `unit` reached the buffer, as `version` */
    NOTE_DISCARDED, /* `count` units from `unit` */
    NOTE_WRITING,   /* `version` leaves the buffer; the next placement from there is its own */
    NOTE_PLACED,    /* `unit` is now in `slot`, from `from_slot` or, if that is NO_SLOT, from the buffer */
    NOTE_FOUND,     /* a read found `unit` in the buffer as `version` or, if that is 0, in `slot` */
    NOTE_OP_BEGAN,
    NOTE_OP_ENDED
} note_kind;

typedef struct {
    note_kind kind;
    uint64_t unit, count, slot, from_slot;
    uint64_t version;
    /* An operation acts on `page` plus each bit of `plane_mask`. */
    flash_action action;
    uint32_t die, plane_mask, transfer_bytes;
    uint64_t page;
    int64_t queued_ns;
} flash_note;

typedef struct flash_observer flash_observer;
struct flash_observer {
    void (*note)(flash_observer *self, const flash_note *what);
};

#define OBSERVE(observer, ...)                                                                               \
    (UNLIKELY(observer) ? (observer)->note(observer, &(flash_note){__VA_ARGS__}) : (void)0)
