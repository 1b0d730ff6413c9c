/* Each role has an interval tree: a treap by `low`, whose nodes know the highest byte below them. */
#include "ompi/checker/history.h"

#include "ompi/checker/conflicts.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

/* Repeats of one access share a bucket, so a loop cannot push out everything else. */
#define BUCKETS 8192
#define WAYS 4
#define MAX_CONFLICTS_PER_ACCESS 16

static struct check_access *trees[CHECK_ROLES];
/* Loads and stores have their own table, for the same reason. */
static struct bucket {
    struct check_access *cells[WAYS];
    unsigned next;
} tables[2][BUCKETS];

struct check_shape check_next_shape(struct ompi_cursor *cursor, size_t *left)
{
    struct ompi_cursor packed;
    struct ompi_stretch stretch;
    ompi_cursor_init_bytes(&packed, NULL, *left);
    *left -= ompi_cursor_zip(cursor, &packed, *left, &stretch);
    struct check_shape shape = {(uintptr_t)stretch.a, stretch.length, stretch.a_stride ? stretch.rows : 1,
                                stretch.a_stride};
    if (stretch.a_stride < 0) {
        shape.low += (shape.rows - 1) * shape.stride;
        shape.stride = -shape.stride;
    }
    return shape;
}

void check_window_name_drop(struct check_window_name *name)
{
    if (name && --name->references == 0)
        free(name);
}

static uint64_t mix(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

static struct check_access *refresh(struct check_access *node)
{
    node->highest = check_shape_high(&node->shape);
    for (int side = 0; side < 2; side++)
        if (node->child[side])
            node->highest = OPAL_MAX(node->highest, node->child[side]->highest);
    return node;
}

static int side_for(const struct check_access *node, const struct check_access *other)
{
    return node->shape.low != other->shape.low ? node->shape.low < other->shape.low
                                               : (uintptr_t)node < (uintptr_t)other;
}

static bool outranks(const struct check_access *a, const struct check_access *b)
{
    return mix((uintptr_t)a) > mix((uintptr_t)b);
}

static struct check_access *insert(struct check_access *node, struct check_access *fresh)
{
    if (!node)
        return refresh(fresh);
    int side = side_for(node, fresh);
    struct check_access *below = node->child[side] = insert(node->child[side], fresh);
    if (!outranks(below, node))
        return refresh(node);
    node->child[side] = below->child[!side];
    below->child[!side] = refresh(node);
    return refresh(below);
}

static struct check_access *join(struct check_access *low, struct check_access *high)
{
    if (!low || !high)
        return low ? low : high;
    if (outranks(low, high)) {
        low->child[1] = join(low->child[1], high);
        return refresh(low);
    }
    high->child[0] = join(low, high->child[0]);
    return refresh(high);
}

static struct check_access *without(struct check_access *node, const struct check_access *gone)
{
    if (node == gone)
        return join(node->child[0], node->child[1]);
    int side = side_for(node, gone);
    node->child[side] = without(node->child[side], gone);
    return refresh(node);
}

static void discard(struct check_access *access)
{
    trees[access->role] = without(trees[access->role], access);
    if (access->cell)
        *access->cell = NULL;
    check_clock_drop(access->began.clock);
    check_window_name_drop(access->window);
    free(access);
}

static void shelve(struct check_access *access)
{
    uint64_t identity = mix(access->shape.low + mix((uintptr_t)access->site + access->role));
    struct bucket *bucket = &tables[access->role >= CHECK_LOAD][(identity >> 32) % BUCKETS];
    access->cell = &bucket->cells[bucket->next++ % WAYS];
    if (*access->cell)
        discard(*access->cell);
    *access->cell = access;
}

static void compare_with(struct check_access *node, const struct check_access *access, uint64_t high,
                         int *budget)
{
    for (; node && node->highest > access->shape.low && *budget > 0; node = node->child[1]) {
        compare_with(node->child[0], access, high, budget);
        if (node->shape.low >= high)
            return;
        *budget -= check_judge(node, access);
    }
}

static void compare(const struct check_access *access)
{
    int budget = MAX_CONFLICTS_PER_ACCESS;
    for (enum check_role role = 0; role < CHECK_ROLES; role++)
        if (check_roles_conflict(role, access->role))
            compare_with(trees[role], access, check_shape_high(&access->shape), &budget);
}

struct check_access *check_history_open(const struct check_access *access)
{
    compare(access);
    struct check_access *kept = memcpy(opal_malloc(sizeof *kept), access, sizeof *kept);
    kept->child[0] = kept->child[1] = NULL;
    kept->cell = NULL;
    if (kept->window)
        kept->window->references++;
    trees[kept->role] = insert(trees[kept->role], kept);
    return kept;
}

void check_history_close(struct check_access *access, struct check_end ended, bool keep)
{
    access->ended = ended;
    access->operation = NULL;
    if (keep)
        shelve(access);
    else
        discard(access);
}

void check_history_add(const struct check_access *access, bool keep)
{
    if (keep) {
        shelve(check_history_open(access));
        return;
    }
    compare(access);
    check_clock_drop(access->began.clock);
}

static struct check_access *closed_within(struct check_access *node, uint64_t low, uint64_t high)
{
    for (; node && node->highest > low; node = node->child[1]) {
        struct check_access *found = closed_within(node->child[0], low, high);
        if (found || node->shape.low >= high)
            return found;
        if (node->cell && node->shape.low >= low)
            return node;
    }
    return NULL;
}

void check_history_forget(uint64_t low, uint64_t high)
{
    for (enum check_role role = 0; role < CHECK_ROLES; role++)
        for (struct check_access *access; (access = closed_within(trees[role], low, high));)
            discard(access);
}
