/* For the model test: which accesses may share a slot within one phase. Those admitted are free of races,
 * and give the same bytes in every order that MPI allows. */
#pragma once

#include "check.h"

#include <stdbool.h>

enum use {
    UNUSED,
    READ,
    WRITE,
    ATOMIC,
    ADD_UNDER_LOCK /* a get and a put under one exclusive lock */
};

#define SEVERAL_ORIGINS (-1)

struct claim {
    enum use use;
    MPI_Op op; /* MPI_OP_NULL stands for compare-and-swap */
    bool fetches;
    int origin;
    int completions; /* how often the origin had completed its accesses to this target */
    bool reused;     /* in some other way by that origin, before a completion */
};

static bool commute(const struct claim *a, const struct claim *b)
{
    if (a->use != ATOMIC)
        return true;
    return a->op == b->op && (a->op == MPI_NO_OP || (a->op != MPI_REPLACE && !a->fetches && !b->fetches));
}

/* Whether `access` may join `held`; if so, `merged` is the claim of them both. */
static bool admit(const struct claim *held, const struct claim *access, struct claim *merged)
{
    bool same_origin = held->origin == access->origin;
    if (held->use == UNUSED || (same_origin && held->completions < access->completions)) {
        *merged = *access;
        merged->reused = held->use != UNUSED;
        return true;
    }
    bool same_op = held->op == access->op || held->op == MPI_NO_OP || access->op == MPI_NO_OP;
    if (held->use != access->use || held->use == WRITE || !same_op ||
        (!same_origin && (held->reused || !commute(held, access))))
        return false;
    *merged = *held;
    merged->op = held->op == MPI_NO_OP ? access->op : held->op;
    merged->fetches |= access->fetches;
    merged->origin = same_origin ? held->origin : SEVERAL_ORIGINS;
    return true;
}
