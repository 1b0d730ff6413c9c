/* For the model test: the model of the windows, and random operations on both it and them. */
#pragma once

#include "model_claims.h"
#include "model_shapes.h"
#include "model_threads.h"

#include <mpi-ext.h>

#define MOST_COUNTERS 5
#define MOST_PENDING 512
#define GAP_BYTE 0xa5

enum flavor { ON_HEAP, ON_ALLOC_MEM, ALLOCATED, SHARED, DYNAMIC, FLAVORS };
enum mode { FENCE, POST_START, LOCK, LOCK_ALL, NOTIFIED, STORM, MODES };
enum call { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP, CALLS };

static _Thread_local struct target {
    long slots;
    int disp_unit;
    MPI_Aint address; /* of a dynamic window's memory */
    char *model;
    struct claim *claims;
    int completions[MOST_ORIGINS];
    int counters;
    MPI_Count notifications[MOST_COUNTERS];
} targets[MOST_RANKS];

/* A local buffer that an operation is using, and what it must hold afterwards. */
static _Thread_local struct pending {
    int target;
    size_t bytes;
    char *actual, *expected;
} pending[MOST_PENDING];

static _Thread_local int pending_count;
static _Thread_local uint64_t seed;
static _Thread_local const struct element *element;
static _Thread_local int extent;
static _Thread_local enum flavor flavor;
static _Thread_local enum mode mode;
static _Thread_local MPI_Op usual_op; /* of this phase, since only equal operations may meet */
static _Thread_local MPI_Win win;
static _Thread_local char *memory;

static void compare(const char *what, const char *actual, const char *expected, size_t bytes)
{
    if (bytes == 0 || memcmp(actual, expected, bytes) == 0)
        return;
    size_t at = 0;
    while (actual[at] == expected[at])
        at++;
    FAIL("seed=%llu programs=1 threads=%u: byte %zu of %s is %#hhx, not %#hhx (flavor %d, mode %d, element "
         "%td)",
         (unsigned long long)seed, members, at, what, actual[at], expected[at], flavor, mode,
         element - elements);
}

/* Checks the buffers of our operations on `target` (on all if it is negative), and spoils them. */
static void complete_locally(int target)
{
    int kept = 0;
    for (struct pending *buffer = pending; buffer < pending + pending_count; buffer++) {
        if (target >= 0 && buffer->target != target) {
            pending[kept++] = *buffer;
            continue;
        }
        compare("a local buffer", buffer->actual, buffer->expected, buffer->bytes);
        explicit_bzero(buffer->actual, buffer->bytes);
        free(buffer->actual);
        free(buffer->expected);
    }
    pending_count = kept;
}

/* The elements of a local buffer, in the model and in the copy that MPI gets. */
struct operand {
    struct shape shape;
    struct pending buffer;
};

static char *expected_at(const struct operand *operand, int index)
{
    return operand->buffer.expected + (operand->shape.slots[index] - operand->shape.low) * extent;
}

static struct operand new_operand(int length, bool single, int target)
{
    struct shape shape = single ? rows_shape(element, 1, 1) : local_shape(element, length);
    size_t bytes = (shape.high - shape.low + 1) * extent;
    return (struct operand){
        shape,
        {target, bytes, memset(malloc(bytes), GAP_BYTE, bytes), memset(malloc(bytes), GAP_BYTE, bytes)}};
}

static char *actual_of(const struct operand *operand)
{
    return operand->buffer.actual - operand->shape.low * extent;
}

struct access {
    enum call call;
    MPI_Op op;
    int origin, target;
    int counter; /* negative if it notifies none */
    struct shape shape;
    long slot;
    struct operand input, result, comparand;
};

static MPI_Aint displacement_of(int target, long slot)
{
    return targets[target].address + slot * extent / targets[target].disp_unit;
}

static bool stake(int target, long first, const struct shape *shape, struct claim claim)
{
    struct claim *claims = targets[target].claims + first, merged;
    claim.completions = targets[target].completions[claim.origin];
    for (int i = 0; i < shape->length; i++)
        if (!admit(&claims[shape->slots[i]], &claim, &merged))
            return false;
    for (int i = 0; i < shape->length; i++) {
        admit(&claims[shape->slots[i]], &claim, &merged);
        claims[shape->slots[i]] = merged;
    }
    return true;
}

static MPI_Op random_reduction(void)
{
    for (;;) {
        const struct operation *operation = &RANDOM_ITEM(operations);
        if (operation->families & element->family)
            return operation->op;
    }
}

static MPI_Op random_op(bool fetching)
{
    if (one_in(5))
        return fetching && one_in(2) ? MPI_NO_OP : MPI_REPLACE;
    return one_in(4) ? random_reduction() : usual_op;
}

static bool choose_access(struct access *access)
{
    bool swappable = element->family & (C_INTEGER | INTEGER | LOGICAL | BYTES);
    enum call call = access->call = random_in(0, mode == NOTIFIED ? GET_ACCUMULATE
                                                 : swappable      ? COMPARE_AND_SWAP
                                                                  : FETCH_AND_OP);
    bool fetches = call >= GET_ACCUMULATE;
    access->op = call == PUT                ? MPI_REPLACE
                 : call == GET              ? MPI_NO_OP
                 : call == COMPARE_AND_SWAP ? MPI_OP_NULL
                                            : random_op(fetches);
    long slots = targets[access->target].slots;
    access->shape = call >= FETCH_AND_OP ? rows_shape(element, 1, 1) : target_shape(element, slots);
    long lowest = -access->shape.low, highest = slots - access->shape.high;
    access->slot = one_in(2) ? random_in(lowest, highest) : one_in(2) ? lowest : highest;
    struct claim claim = {call == PUT   ? WRITE
                          : call == GET ? READ
                                        : ATOMIC,
                          access->op, fetches, access->origin};
    if (stake(access->target, access->slot, &access->shape, claim))
        return true;
    free_shape(&access->shape);
    return false;
}

static void apply_to_model(struct access *access)
{
    bool single = access->call >= FETCH_AND_OP,
         fetches = access->call == GET || access->call >= GET_ACCUMULATE;
    access->input = new_operand(access->shape.length, single, access->target);
    access->result = new_operand(access->shape.length, single || !fetches, access->target);
    access->comparand = new_operand(1, true, access->target);
    for (int i = 0; i < access->shape.length; i++) {
        char *slot = targets[access->target].model + (access->slot + access->shape.slots[i]) * extent;
        struct value old = load_value(element, slot);
        store_value(element, expected_at(&access->input, i), random_value(element, access->op));
        if (fetches)
            store_value(element, expected_at(&access->result, i), old);
        MPI_Op op = access->op;
        if (access->call == COMPARE_AND_SWAP) {
            op = one_in(2) ? MPI_REPLACE : MPI_NO_OP;
            store_value(element, access->comparand.buffer.expected,
                        (struct value){old.first ^ (op == MPI_NO_OP)});
        }
        combine_at(element, op, expected_at(&access->input, i), slot);
    }
    memcpy(access->input.buffer.actual, access->input.buffer.expected, access->input.buffer.bytes);
    memcpy(access->comparand.buffer.actual, access->comparand.buffer.expected,
           access->comparand.buffer.bytes);
}

#define LOCAL(operand) actual_of(&(operand)), (operand).shape.count, (operand).shape.type
#define ISSUE(plain, requested, ...)                                                                         \
    (request ? requested(__VA_ARGS__, win, request) : plain(__VA_ARGS__, win))

static void issue_notified(const struct access *access, MPI_Request *request)
{
    MPI_Aint displacement = displacement_of(access->target, access->slot);
#define REMOTE access->target, displacement, access->shape.count, access->shape.type
    if (access->call == PUT)
        ISSUE(MPIX_Put_notify, MPIX_Rput_notify, LOCAL(access->input), REMOTE, access->counter);
    else if (access->call == GET)
        ISSUE(MPIX_Get_notify, MPIX_Rget_notify, LOCAL(access->result), REMOTE, access->counter);
    else if (access->call == ACCUMULATE)
        ISSUE(MPIX_Accumulate_notify, MPIX_Raccumulate_notify, LOCAL(access->input), REMOTE, access->op,
              access->counter);
    else
        ISSUE(MPIX_Get_accumulate_notify, MPIX_Rget_accumulate_notify, LOCAL(access->input),
              LOCAL(access->result), REMOTE, access->op, access->counter);
}

static void issue(const struct access *access, MPI_Request *request)
{
    MPI_Aint displacement = displacement_of(access->target, access->slot);
    if (access->counter >= 0)
        issue_notified(access, request);
    else if (access->call == PUT)
        ISSUE(MPI_Put, MPI_Rput, LOCAL(access->input), REMOTE);
    else if (access->call == GET)
        ISSUE(MPI_Get, MPI_Rget, LOCAL(access->result), REMOTE);
    else if (access->call == ACCUMULATE)
        ISSUE(MPI_Accumulate, MPI_Raccumulate, LOCAL(access->input), REMOTE, access->op);
    else if (access->call == GET_ACCUMULATE)
        ISSUE(MPI_Get_accumulate, MPI_Rget_accumulate, LOCAL(access->input), LOCAL(access->result), REMOTE,
              access->op);
    else if (access->call == FETCH_AND_OP)
        MPI_Fetch_and_op(actual_of(&access->input), actual_of(&access->result), element->type, access->target,
                         displacement, access->op, win);
    else
        MPI_Compare_and_swap(actual_of(&access->input), actual_of(&access->comparand),
                             actual_of(&access->result), element->type, access->target, displacement, win);
}

static void random_access(int origin, int target)
{
    struct access access = {.origin = origin, .target = target};
    if (targets[target].slots == 0 || !(choose_access(&access) || choose_access(&access)))
        return;
    apply_to_model(&access);
    bool with_request = mode >= LOCK && access.call < FETCH_AND_OP && one_in(3);
    bool notifies = mode == NOTIFIED || (mode >= LOCK && access.call < FETCH_AND_OP && one_in(4));
    access.counter = notifies ? random_in(0, targets[target].counters - 1) : -1;
    if (notifies)
        targets[target].notifications[access.counter]++;
    MPI_Request request = MPI_REQUEST_NULL;
    if (is_ours(origin))
        issue(&access, with_request ? &request : NULL);
    /* Datatypes are freed while the operation may still be under way. */
    free_shape(&access.shape);
    struct operand *operands[] = {&access.input, &access.result, &access.comparand};
    for (int i = 0; i < LENGTH_OF(operands); i++) {
        free_shape(&operands[i]->shape);
        if (!is_ours(origin)) {
            free(operands[i]->buffer.actual);
            free(operands[i]->buffer.expected);
            continue;
        }
        CHECK(pending_count < MOST_PENDING);
        pending[pending_count] = operands[i]->buffer;
        pending[pending_count++].target = with_request ? size : target;
    }
    if (request != MPI_REQUEST_NULL) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        complete_locally(size);
    }
}
