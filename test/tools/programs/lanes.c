/* Linked with the internals. Busy ranks flood rank 0 with numbered messages of every length, while the rest
 * send a few. Prints how many messages of each flood took the shared ring, and how many lanes were open. */
#include "check.h"
#include "random.h"

#include "opal/transport/shm/endpoint.h"
#include "opal/wait/progress.h"

enum { BURSTS = 40, BURST = 50, LONGEST = 4000 };

static int words[LONGEST];

static long claims_on_shared_ring(void)
{
    struct ring_position tail = atomic_load(&shm_vcis[0].inbox->shared.tail);
    return tail.slots;
}

static int open_lanes(void)
{
    return __builtin_popcount(atomic_load(&shm_vcis[0].inbox->open_lanes));
}

/* Bursts begin on a word from rank 0, so that the senders take turns however few the cores are. */
static void flood(int first, int senders, int longest)
{
    static int expected[1024];
    memset(expected, 0, sizeof expected);
    for (int burst = 0, number = 0; burst < BURSTS; burst++) {
        for (int i = 0; rank == 0 && i < senders; i++)
            MPI_Send(NULL, 0, MPI_INT, first + i, 0, MPI_COMM_WORLD);
        for (int i = 0; rank == 0 && i < senders * BURST; i++) {
            MPI_Status status;
            int length;
            MPI_Recv(words, LONGEST, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &status);
            MPI_Get_count(&status, MPI_INT, &length);
            CHECK_EQ(words[0], expected[status.MPI_SOURCE]++);
            CHECK_EQ(words[length - 1], words[0]);
        }
        if (rank < first || rank >= first + senders)
            continue;
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < BURST; i++) {
            int length = (int)random_in(1, one_in(4) ? longest : 8);
            words[0] = words[length - 1] = number++;
            MPI_Send(words, length, MPI_INT, 0, 1, MPI_COMM_WORLD);
        }
    }
}

static void report(const char *name, int first, int senders, int longest)
{
    long before = claims_on_shared_ring();
    flood(first, senders, longest);
    if (rank == 0)
        printf("%s-messages %d\n%s-shared %ld\n%s-lanes %d\n", name, senders * BURSTS * BURST, name,
               claims_on_shared_ring() - before, name, open_lanes());
    for (int polls = 0; rank == 0 && polls < 100000; polls++) {
        opal_enter(OPAL_ALL_LOCKS);
        opal_progress();
        opal_leave();
    }
    if (rank == 0)
        printf("%s-lanes-when-idle %d\n", name, open_lanes());
}

int main(void)
{
    test_init();
    random_state = rank;
    int busy = OPAL_MIN(size - 2, 24);
    report("lone", 1, 1, 8);
    report("busy", 1, busy, 1000);
    report("others", size - busy, busy, 1000);
    report("all", 1, OPAL_MIN(size - 1, SHM_LANES + 8), LONGEST);
    if (rank == 0)
        printf("busy %d\n", busy);
    for (int i = 1; i < size; i++)
        if (rank == 0)
            MPI_Send(NULL, 0, MPI_INT, i, 2, MPI_COMM_WORLD);
        else if (rank == i)
            MPI_Recv(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return test_finish();
}
