/* Prints how many messages the job sends for one rank's MPI_Win_lock_all, before and after exclusive locks.
 * Linked with the internals. */
#include "opal/wait/status_query.h"

#include "check.h"

#define EPOCHS 100

static MPI_Win win;

static void lock_all(void)
{
    MPI_Win_lock_all(0, win);
    MPI_Win_unlock_all(win);
}

static void lock_exclusively(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Win_unlock(1, win);
}

static void alternate(void)
{
    lock_exclusively();
    lock_all();
}

/* The last wave of an earlier step may still be on its way, and is counted too. */
static long messages_for(void (*step)(void), int times)
{
    long sent = -(long)opal_network_traffic().sent;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < times && rank == size - 1; i++)
        step();
    MPI_Barrier(MPI_COMM_WORLD);
    sent += (long)opal_network_traffic().sent;
    MPI_Allreduce(MPI_IN_PLACE, &sent, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return sent;
}

/* A lock_all that still sent anything would send at least one message in each epoch, from its own rank. */
static long own_messages_for_lock_alls(void)
{
    long before = (long)opal_network_traffic().sent;
    for (int i = 0; i < EPOCHS && rank == size - 1; i++)
        lock_all();
    long sent = (long)opal_network_traffic().sent - before;
    MPI_Bcast(&sent, 1, MPI_LONG, size - 1, MPI_COMM_WORLD);
    return sent;
}

static void report(const char *name, long count)
{
    if (rank == 0)
        printf("%s %ld\n", name, count);
}

int main(void)
{
    void *memory;
    test_init();
    long barriers = messages_for(NULL, 0);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    messages_for(lock_all, 1);
    report("with-no-exclusive-lock", own_messages_for_lock_alls());
    messages_for(lock_exclusively, 1);
    messages_for(lock_all, 20);
    report("long-after-one", own_messages_for_lock_alls());
    report("alternating", (messages_for(alternate, EPOCHS) - barriers) / EPOCHS);
    MPI_Win_free(&win);
    return test_finish();
}
