// RUN: ranks=4
/* The counters in MPI_Win_get_info show which route each configuration really takes. */
#include "windows.h"

static bool next_is_on_this_node(void)
{
    char mine[MPI_MAX_PROCESSOR_NAME] = "", theirs[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Get_processor_name(mine, &length);
    MPI_Sendrecv(mine, sizeof mine, MPI_CHAR, previous_rank(), 0, theirs, sizeof theirs, MPI_CHAR,
                 next_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return strcmp(mine, theirs) == 0;
}

static void check_routes(enum memory memory)
{
    const char *forced = getenv("OMPI_MCA_osc") ? getenv("OMPI_MCA_osc") : "";
    bool mixed = strcmp(forced, "sm,ucx") == 0;
    forced = mixed ? "ucx" : forced;
    bool near = next_is_on_this_node(), one_node = on_one_node();
    struct window w = window_on(memory, 1000);
    CHECK_STR(hint_of(w.win, "oriel_component"), w.memory == SHARED ? "sm"
                                                 : *forced          ? forced
                                                 : one_node         ? "sm"
                                                                    : "pt2pt");
    char data[1000] = {7};
    epoch_begin(w.win, FENCE);
    MPI_Accumulate(data, 1000, MPI_BYTE, next_rank(), at(&w, next_rank(), 0), 1000, MPI_BYTE, MPI_BOR, w.win);
    epoch_end(w.win, FENCE);
    CHECK_EQ(w.base[0], 7);

    const char *route = near && !strstr(test_config(), "tcp") ? "shm" : "tcp";
    if (strcmp(forced, "ucx") == 0 && !(mixed && near))
        route = "ucx";
    bool shortcut = near && (!*forced || mixed || strcmp(forced, "sm") == 0);
    if (w.memory == SHARED || (shortcut && memory != HEAP && memory != DYNAMIC_HEAP))
        route = "loads and stores";
    const char *const counted[] = {"shm", "tcp", "ucx", "cross_memory"};
    for (int i = 0; i < 4; i++)
        CHECK_EQ(carried(w.win, counted[i]), strcmp(counted[i], route) == 0 ? 1000 : 0);

    epoch_begin(w.win, FENCE);
    MPI_Put(data, 1000, MPI_BYTE, next_rank(), at(&w, next_rank(), 0), 1000, MPI_BYTE, w.win);
    epoch_end(w.win, FENCE);
    CHECK_EQ(carried(w.win, "ucx_rma"), strcmp(route, "ucx") == 0 ? 1000 : 0);
    CHECK_EQ(carried(w.win, "ucx"), strcmp(route, "ucx") == 0 ? 1000 : 0);
    window_free(&w);
}

/* Whichever rank allocated the node's memory, every rank's part of it is shared memory. */
static void an_allocated_window_can_be_exposed_again(void)
{
    struct window first = window_on(ALLOCATED, 1000);
    MPI_Win second;
    MPI_Win_create(first.base + 100, 900, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &second);
    epoch_begin(second, FENCE);
    MPI_Put(&(char){7}, 1, MPI_CHAR, next_rank(), 1, 1, MPI_CHAR, second);
    epoch_end(second, FENCE);
    CHECK_EQ(first.base[101], 7);
    CHECK_EQ(carried(second, "shm") + carried(second, "cross_memory"), 0);
    MPI_Win_free(&second);
    window_free(&first);
}

int main(void)
{
    test_init();
    for (enum memory memory = 0; memory < MIXED; memory++)
        if (memory != SHARED_PAGES)
            check_routes(memory);
    if (strcmp(test_config(), "sm") == 0)
        an_allocated_window_can_be_exposed_again();
    return test_finish();
}
