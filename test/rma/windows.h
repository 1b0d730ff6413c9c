/* Zeroed, byte-addressed windows on every kind of memory, and every kind of epoch, to loop over. */
#pragma once

#include "check.h"

#include <stdint.h>

enum memory {
    ALLOCATED,
    SHARED,
    HEAP,
    ALLOC_MEM,
    SHARED_PAGES,
    DYNAMIC_HEAP,
    DYNAMIC_ALLOC_MEM,
    MIXED,
    MEMORIES
};

struct window {
    MPI_Win win;
    enum memory memory; /* this rank's */
    char *base;
    void *block;
    MPI_Aint *starts;
};

static inline MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* "" if the key is absent. The text lasts until the next call. */
static inline const char *hint_of(MPI_Win win, const char *key)
{
    static char value[MPI_MAX_INFO_VAL];
    MPI_Info info;
    int found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, key, sizeof value - 1, value, &found);
    MPI_Info_free(&info);
    return found ? value : "";
}

static inline long carried(MPI_Win win, const char *route)
{
    char key[MPI_MAX_INFO_KEY];
    snprintf(key, sizeof key, "oriel_bytes_%s", route);
    return strtol(hint_of(win, key), NULL, 10);
}

/* Heap windows test the routes to private memory, unless their pages are to move at random. */
static inline const char *heap_sharing(void)
{
    return getenv("OMPI_MCA_osc_sm_move_seed") ? "auto" : "false";
}

static inline struct window window_on(enum memory memory, MPI_Aint bytes)
{
    static const enum memory mixture[] = {HEAP, ALLOC_MEM, SHARED_PAGES};
    if (memory == SHARED && !on_one_node())
        memory = ALLOCATED;
    struct window w = {.memory = memory == MIXED ? mixture[rank % 3] : memory,
                       .starts = calloc(size, sizeof(MPI_Aint))};
    if (w.memory == ALLOC_MEM || w.memory == DYNAMIC_ALLOC_MEM)
        MPI_Alloc_mem(bytes + 48, MPI_INFO_NULL, &w.block);
    else if (w.memory > SHARED)
        w.block = malloc(bytes + 48);
    if (w.block)
        w.base = (char *)w.block + 48;
    MPI_Info info = info_with("oriel_share_pages", w.memory == SHARED_PAGES ? "true" : heap_sharing());
    if (w.memory == ALLOCATED) {
        MPI_Win_allocate(bytes, 1, info, MPI_COMM_WORLD, &w.base, &w.win);
    } else if (w.memory == SHARED) {
        MPI_Win_allocate_shared(bytes, 1, info, MPI_COMM_WORLD, &w.base, &w.win);
    } else if (w.memory < DYNAMIC_HEAP) {
        MPI_Win_create(w.base, bytes, 1, info, MPI_COMM_WORLD, &w.win);
    } else {
        MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &w.win);
        MPI_Win_attach(w.win, w.base, bytes);
        MPI_Aint start;
        MPI_Get_address(w.base, &start);
        MPI_Allgather(&start, 1, MPI_AINT, w.starts, 1, MPI_AINT, MPI_COMM_WORLD);
    }
    MPI_Info_free(&info);
    if (w.base)
        memset(w.base, 0, bytes);
    barrier_around(w.win, MPI_COMM_WORLD);
    return w;
}

static inline void window_free(struct window *w)
{
    MPI_Win_free(&w->win);
    CHECK(w->win == MPI_WIN_NULL);
    if (w->memory == ALLOC_MEM || w->memory == DYNAMIC_ALLOC_MEM)
        MPI_Free_mem(w->block);
    else
        free(w->block);
    free(w->starts);
}

static inline MPI_Aint at(const struct window *w, int target, MPI_Aint offset)
{
    return w->starts[target] + offset;
}

static inline void on_memory(enum memory memory, MPI_Aint bytes, void (*test)(struct window *))
{
    struct window w = window_on(memory, bytes);
    test(&w);
    window_free(&w);
}

static inline void on_every_memory(MPI_Aint bytes, void (*test)(struct window *))
{
    for (enum memory memory = 0; memory < MEMORIES; memory++)
        on_memory(memory, bytes, test);
}

static inline int next_rank(void)
{
    return (rank + 1) % size;
}

static inline int previous_rank(void)
{
    return (rank + size - 1) % size;
}

static inline MPI_Group group_of(int member)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &member, &group);
    MPI_Group_free(&world);
    return group;
}

enum mode { FENCE, PSCW, EXCLUSIVE, SHARED_LOCK, LOCK_ALL, UNCHECKED_LOCK, MODES };

/* Collective: each rank gets access to the next. Afterwards, all may use their own memory again. */
static inline void epoch_begin(MPI_Win win, enum mode mode)
{
    if (mode == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    } else if (mode == PSCW) {
        MPI_Group origin = group_of(previous_rank()), target = group_of(next_rank());
        MPI_Win_post(origin, 0, win);
        MPI_Win_start(target, 0, win);
        MPI_Group_free(&origin);
        MPI_Group_free(&target);
    } else {
        MPI_Win_sync(win);
        MPI_Barrier(MPI_COMM_WORLD);
        if (mode == LOCK_ALL)
            MPI_Win_lock_all(0, win);
        else
            MPI_Win_lock(mode == SHARED_LOCK ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, next_rank(),
                         mode == UNCHECKED_LOCK ? MPI_MODE_NOCHECK : 0, win);
    }
}

static inline void epoch_end(MPI_Win win, enum mode mode)
{
    if (mode == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    } else if (mode == PSCW) {
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    } else {
        if (mode == LOCK_ALL)
            MPI_Win_unlock_all(win);
        else
            MPI_Win_unlock(next_rank(), win);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_sync(win);
    }
}

/* Inside a passive epoch. */
static inline long fetch_and_add(const struct window *w, int target, MPI_Aint offset, long amount)
{
    long before;
    MPI_Fetch_and_op(&amount, &before, MPI_LONG, target, at(w, target, offset), MPI_SUM, w->win);
    MPI_Win_flush(target, w->win);
    return before;
}

static inline long own_long(const struct window *w, MPI_Aint offset)
{
    return __atomic_load_n((long *)(w->base + offset), __ATOMIC_ACQUIRE);
}
