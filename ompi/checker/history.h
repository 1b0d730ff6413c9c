/* Recent accesses to this rank's memory, by anyone. Each new one is compared with those it overlaps.
 *
 * Two accesses are ordered if one was complete before the other began. That test is symmetric, so they
 * may be added in any order. The history has a fixed size: an access pushes out an older one. */
#pragma once

#include "ompi/checker/clock.h"
#include "ompi/checker/findings.h"
#include "ompi/datatype/cursor.h"

enum check_role {
    CHECK_GET,
    CHECK_PUT,
    CHECK_FETCH, /* an accumulate with MPI_NO_OP */
    CHECK_ACCUMULATE,
    CHECK_ORIGIN_BUFFER,
    CHECK_RESULT_BUFFER,
    CHECK_LOAD,
    CHECK_STORE,
    CHECK_ROLES
};

/* `rows` runs of `length` bytes from `low`. With more than one row, `stride` is positive. */
struct check_shape {
    uint64_t low, length, rows, stride;
};

static inline uint64_t check_shape_high(const struct check_shape *shape)
{
    return shape->low + (shape->rows - 1) * shape->stride + shape->length;
}

/* The next shape of a cursor that has `*left` bytes to go. */
struct check_shape check_next_shape(struct ompi_cursor *cursor, size_t *left);

void check_window_name_drop(struct check_window_name *name);

/* When an access was over. It has no pointers, and travels as it is. */
struct check_end {
    uint64_t tick;         /* of `strand`, or CHECK_NEVER */
    uint64_t arrival_tick; /* of its own strand, for the second half of clocks, or CHECK_NEVER */
    uint32_t strand;
};

struct check_access {
    struct check_shape shape;
    enum check_role role;
    uint8_t kind, type;        /* of an accumulate's elements; `type` is a Fortran handle */
    struct check_moment began; /* holds a reference to its clock */
    struct check_end ended;
    struct check_site *site;
    struct check_window_name *window; /* may be NULL */
    const void *operation;            /* while it is open: one operation's buffers may overlap each other */
    bool reported;

    /* The history's own: */
    struct check_access *child[2], **cell;
    uint64_t highest;
};

/* Compares an access with the history, and adds a copy if `keep`. Takes over the clock's reference. */
void check_history_add(const struct check_access *access, bool keep);
/* The same for one that is not over. It stays until it is closed. */
struct check_access *check_history_open(const struct check_access *access);
void check_history_close(struct check_access *access, struct check_end ended, bool keep);
/* For memory that will serve another purpose. */
void check_history_forget(uint64_t low, uint64_t high);
