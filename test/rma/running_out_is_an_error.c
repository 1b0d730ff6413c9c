// RUN: ranks=2 env="UCX_LOG_LEVEL=fatal MALLOC_ARENA_MAX=1"
// RUN: ranks=2 env="UCX_LOG_LEVEL=fatal MALLOC_ARENA_MAX=1 TEST_THREAD_MULTIPLE=1"
/* Only rank 1 is short of something, but both get the error, and both can go on. An arena of the
 * helper thread's own would take most of the address space that is left, at a moment of its choosing. */
#include "usage.h"
#include "windows.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#define MOST_WINDOWS 64

typedef int allocator(MPI_Aint, int, MPI_Info, MPI_Comm, void *, MPI_Win *);

static void use(struct window *w)
{
    long before = own_long(w, 0);
    epoch_begin(w->win, SHARED_LOCK);
    fetch_and_add(w, next_rank(), 0, 1);
    epoch_end(w->win, SHARED_LOCK);
    CHECK_EQ(own_long(w, 0), before + 1);
}

static void more_than_the_machine_has(allocator *allocate)
{
    struct sysinfo machine;
    sysinfo(&machine);
    MPI_Aint bytes = (MPI_Aint)((machine.totalram + machine.totalswap) * machine.mem_unit);
    MPI_Win win;
    char *base;
    CHECK_CLASS(allocate(rank == 1 ? bytes : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
                MPI_ERR_NO_MEM);
}

static void windows_until_the_address_space_runs_out(allocator *allocate, MPI_Aint bytes,
                                                     struct window *earlier)
{
    MPI_Win wins[MOST_WINDOWS];
    char *base;
    int count = 0, rc;
    while ((rc = allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &wins[count])) == MPI_SUCCESS)
        CHECK(++count < MOST_WINDOWS);
    CHECK_CLASS(rc, MPI_ERR_NO_MEM);
    CHECK(count > 0);
    use(earlier);
    while (count)
        CHECK_CLASS(MPI_Win_free(&wins[--count]), MPI_SUCCESS);
}

static void run_out(allocator *allocate)
{
    struct window earlier = window_on(ALLOCATED, 8);
    use(&earlier);
    more_than_the_machine_has(allocate);
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    if (rank == 1)
        setrlimit(RLIMIT_AS,
                  &(struct rlimit){(status_value("VmSize:") + (100 << 10)) << 10, before.rlim_max});
    /* The larger windows need the room that the smaller ones had. */
    windows_until_the_address_space_runs_out(allocate, 5 << 20, &earlier);
    windows_until_the_address_space_runs_out(allocate, 17 << 20, &earlier);
    setrlimit(RLIMIT_AS, &before);
    window_free(&earlier);
    on_every_memory(8, use);
}

int main(void)
{
    test_init();
    skip_if_instrumented();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    run_out(MPI_Win_allocate);
    if (on_one_node())
        run_out(MPI_Win_allocate_shared);
    return test_finish();
}
