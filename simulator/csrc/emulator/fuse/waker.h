/*
 * Keeps the program's core from sleeping while it awaits a reply. In a virtual machine, waking a core takes
 * tens of microseconds, and milliseconds if the host is busy. So a thread of the lowest priority spins there,
 * and any other thread displaces it at once.
 */
#pragma once

#include "common/csrc/error.h"

#include <sys/types.h>

typedef struct waker waker;

waker *waker_open(error_report *error);
/* Does not wait for its thread, which on a busy machine may not run for long. */
void waker_close(waker *self);

/* Spins on the core of that thread, or rests if it is 0. */
void waker_follow(waker *self, pid_t thread);
