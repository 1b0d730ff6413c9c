/* What the two programs that test XPMEM share. */
#pragma once

#include "rma/moving.h"

#define IN_PLACE "XPMEM maps it where it is"

static inline long carried_otherwise(MPI_Win win)
{
    return carried(win, "shm") + carried(win, "cross_memory");
}

static inline struct window window_at(void *base, MPI_Aint bytes, bool is_dynamic)
{
    struct window w = {.base = base, .starts = calloc(size, sizeof(MPI_Aint))};
    if (is_dynamic) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
        MPI_Win_attach(w.win, base, bytes);
        MPI_Allgather(&(MPI_Aint){(MPI_Aint)base}, 1, MPI_AINT, w.starts, 1, MPI_AINT, MPI_COMM_WORLD);
    } else {
        w.win = window_over(base, bytes);
    }
    return w;
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Runs those that the arguments name. The list ends with zeroes. */
static inline int run_scenarios(const struct scenario *scenarios, int argc, char **argv)
{
    test_init();
    for (int i = 1; i < argc; i++) {
        const struct scenario *found = scenarios;
        while (strcmp(found->name, argv[i]) != 0)
            CHECK((++found)->name);
        found->run();
    }
    return test_finish();
}
