/* A first-in, first-out list of records that each begin with a `fifo_link`. */
#pragma once

#include <stddef.h>

typedef struct fifo_link {
    struct fifo_link *next;
} fifo_link;

typedef struct {
    fifo_link *first, *last;
} fifo;

static inline void fifo_push(fifo *list, void *record) {
    fifo_link *link = record;
    link->next = NULL;
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void *fifo_first(const fifo *list) {
    return list->first;
}

static inline void *fifo_last(const fifo *list) {
    return list->last;
}

static inline void *fifo_pop(fifo *list) {
    fifo_link *link = list->first;
    if (link) {
        list->first = link->next;
        list->last = link->next ? list->last : NULL;
    }
    return link;
}

static inline void *fifo_next(const void *record) {
    return ((const fifo_link *)record)->next;
}

/* Puts a record behind `before`, or first if that is NULL. */
static inline void fifo_insert_after(fifo *list, void *before, void *record) {
    fifo_link *link = record, **place = before ? &((fifo_link *)before)->next : &list->first;
    link->next = *place;
    *place = link;
    list->last = link->next ? list->last : link;
}

/* Takes out the record that follows `before`, or the first if that is NULL. */
static inline void *fifo_take_after(fifo *list, void *before) {
    fifo_link *previous = before;
    if (!previous)
        return fifo_pop(list);
    fifo_link *link = previous->next;
    previous->next = link->next;
    list->last = link->next ? list->last : previous;
    return link;
}
