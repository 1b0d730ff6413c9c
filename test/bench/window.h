/* A zeroed window on each kind of memory, which is named by a word that suites.py and shapes.py use. */
#pragma once

#include <malloc.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define STATIC_WINDOW_BYTES (33 << 20)

struct window {
    MPI_Win win;
    char *base;
    MPI_Aint bytes;
    MPI_Aint starts[2]; /* the displacements at which the first two ranks' memory starts */
    int from_alloc_mem, from_heap;
};

/* Makes the window on the memory that it has, or allocates that with it. */
static inline void make_window(const char *memory, struct window *made)
{
    MPI_Info info = MPI_INFO_NULL;
    if (strcmp(memory, "pages") == 0 || strcmp(memory, "auto") == 0) {
        MPI_Info_create(&info);
        MPI_Info_set(info, "oriel_share_pages", strcmp(memory, "auto") == 0 ? "auto" : "true");
    }
    if (strcmp(memory, "allocated") == 0) {
        MPI_Win_allocate(made->bytes, 1, info, MPI_COMM_WORLD, &made->base, &made->win);
    } else if (strcmp(memory, "shared") == 0) {
        MPI_Win_allocate_shared(made->bytes, 1, info, MPI_COMM_WORLD, &made->base, &made->win);
    } else if (strstr(memory, "dynamic")) {
        MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &made->win);
        MPI_Win_attach(made->win, made->base, made->bytes);
        for (int root = 0; root < 2; root++) {
            MPI_Get_address(made->base, &made->starts[root]);
            MPI_Bcast(&made->starts[root], 1, MPI_AINT, root, MPI_COMM_WORLD);
        }
    } else {
        MPI_Win_create(made->base, made->bytes, 1, info, MPI_COMM_WORLD, &made->win);
    }
    if (info != MPI_INFO_NULL)
        MPI_Info_free(&info);
}

static inline struct window open_window(const char *memory, MPI_Aint bytes)
{
    static _Alignas(16) char static_memory[STATIC_WINDOW_BYTES];
    struct window made = {.bytes = bytes, .from_alloc_mem = strstr(memory, "alloc_mem") != NULL};
    if (strcmp(memory, "static") == 0) {
        made.base = static_memory;
    } else if (made.from_alloc_mem) {
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &made.base);
    } else if (strcmp(memory, "allocated") != 0 && strcmp(memory, "shared") != 0) {
        made.from_heap = 1;
        /* As a program's first large block does, each but a small one gets a mapping of its own. */
        mallopt(M_MMAP_THRESHOLD, 128 << 10);
        if (strcmp(memory, "small") != 0 && bytes < 1 << 20)
            made.bytes = 1 << 20;
        made.base = malloc(made.bytes);
    }
    make_window(memory, &made);
    memset(made.base, 0, made.bytes);
    return made;
}

/* Only a heap window whose pages may move gets quicker with use, so only that is kept busy before it is
 * timed. */
static inline double warm_up_ns(const struct window *window)
{
    char sharing[8] = "";
    MPI_Info info;
    MPI_Win_get_info(window->win, &info);
    MPI_Info_get(info, "oriel_share_pages", sizeof sharing - 1, sharing, &(int){0});
    MPI_Info_free(&info);
    return window->from_heap && strcmp(sharing, "auto") == 0 ? 60e6 : 0;
}

static inline void close_window(struct window *window)
{
    MPI_Win_free(&window->win);
    if (window->from_alloc_mem)
        MPI_Free_mem(window->base);
    if (window->from_heap)
        free(window->base);
}
