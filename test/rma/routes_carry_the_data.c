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

enum { BYTES = 5000 };

static void check_routes(enum memory memory)
{
    const char *forced = getenv("OMPI_MCA_osc") ? getenv("OMPI_MCA_osc") : "";
    bool mixed = strncmp(forced, "sm,", 3) == 0;
    forced += mixed ? 3 : 0;
    bool near = next_is_on_this_node(), one_node = on_one_node();
    struct window w = window_on(memory, BYTES);
    CHECK_STR(hint_of(w.win, "oriel_component"), w.memory == SHARED ? "sm"
                                                 : *forced          ? forced
                                                 : one_node         ? "sm"
                                                                    : "pt2pt");
    char data[BYTES] = {7};
    epoch_begin(w.win, FENCE);
    MPI_Accumulate(data, BYTES, MPI_BYTE, next_rank(), at(&w, next_rank(), 0), BYTES, MPI_BYTE, MPI_BOR,
                   w.win);
    epoch_end(w.win, FENCE);
    CHECK_EQ(w.base[0], 7);

    const char *route = near && !strstr(test_config(), "tcp") ? "shm" : "tcp";
    if ((strcmp(forced, "ucx") == 0 || strcmp(forced, "ofi") == 0) && !(mixed && near))
        route = forced;
    bool shortcut = near && (!*forced || mixed || strcmp(forced, "sm") == 0);
    if (w.memory == SHARED || (shortcut && memory != HEAP && memory != DYNAMIC_HEAP))
        route = "loads and stores";
    const char *const counted[] = {"shm", "tcp", "ucx", "ofi", "cross_memory"};
    for (int i = 0; i < 5; i++)
        CHECK_EQ(carried(w.win, counted[i]), strcmp(counted[i], route) == 0 ? BYTES : 0);

    epoch_begin(w.win, FENCE);
    MPI_Put(data, BYTES, MPI_BYTE, next_rank(), at(&w, next_rank(), 0), BYTES, MPI_BYTE, w.win);
    epoch_end(w.win, FENCE);
    epoch_begin(w.win, FENCE);
    MPI_Get(data, BYTES, MPI_BYTE, next_rank(), at(&w, next_rank(), 0), BYTES, MPI_BYTE, w.win);
    epoch_end(w.win, FENCE);
    CHECK_EQ(carried(w.win, "ucx_rma"), strcmp(route, "ucx") == 0 ? 2 * BYTES : 0);
    CHECK_EQ(carried(w.win, "ucx"), strcmp(route, "ucx") == 0 ? BYTES : 0);
    CHECK_EQ(carried(w.win, "ofi_rma"), strcmp(route, "ofi") == 0 ? 2 * BYTES : 0);
    CHECK_EQ(carried(w.win, "ofi"), strcmp(route, "ofi") == 0 ? BYTES : 0);
    window_free(&w);
}

/* Without a card, short puts that follow one another are quicker in one message. */
static void a_run_of_puts(struct window *w)
{
    enum { PUTS = 20, LONG_BYTES = 8 << 10 };
    static char data[LONG_BYTES] = {1};
    bool has_card = getenv("TEST_FABRIC") || getenv("TWO_HOSTS_ARE_GUESTS");
    MPI_Win_lock_all(MPI_MODE_NOCHECK, w->win);
    for (int i = 0; i < PUTS; i++)
        MPI_Put(data, 1, MPI_BYTE, next_rank(), at(w, next_rank(), i), 1, MPI_BYTE, w->win);
    MPI_Put(data, LONG_BYTES, MPI_BYTE, next_rank(), at(w, next_rank(), PUTS), LONG_BYTES, MPI_BYTE, w->win);
    MPI_Win_unlock_all(w->win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!memchr(w->base, 0, PUTS + 1));
    CHECK_EQ(carried(w->win, "ofi_rma"), LONG_BYTES + (has_card ? PUTS : 1));
    CHECK_EQ(carried(w->win, "ofi"), has_card ? 0 : PUTS - 1);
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
    if (strcmp(getenv("OMPI_MCA_osc") ?: "", "ofi") == 0)
        on_memory(HEAP, 16 << 10, a_run_of_puts);
    return test_finish();
}
