/* Counts primes in tasks of uneven length. Each rank's next task is a counter in its own memory. A rank
 * that runs out takes from the others' counters, while they compute and make no MPI call. */
#include <mpi.h>
#include <stdio.h>

#define TASKS 500
#define NUMBERS_PER_TASK 2000
#define PRIMES_BELOW_A_MILLION 78498

static long primes_in_task(long task)
{
    long primes = 0;
    for (long number = task * NUMBERS_PER_TASK; number < (task + 1) * NUMBERS_PER_TASK; number++) {
        long divisor = 2;
        while (divisor * divisor <= number && number % divisor)
            divisor++;
        primes += number >= 2 && divisor * divisor > number;
    }
    return primes;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    long next_task = (long)TASKS * rank / size;
    MPI_Win win;
    MPI_Win_create(&next_task, sizeof next_task, sizeof next_task, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_name(win, "next task");

    long primes = 0, stolen = 0;
    MPI_Win_lock_all(0, win);
    for (int distance = 0; distance < size; distance++) {
        int owner = (rank + distance) % size;
        for (;;) {
            long one = 1, task;
            MPI_Fetch_and_op(&one, &task, MPI_LONG, owner, 0, MPI_SUM, win);
            MPI_Win_flush(owner, win);
            if (task >= (long)TASKS * (owner + 1) / size)
                break;
            primes += primes_in_task(task);
            stolen += owner != rank;
        }
    }
    MPI_Win_unlock_all(win);

    MPI_Allreduce(MPI_IN_PLACE, &primes, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &stolen, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("work stealing: %ld primes below a million; %ld of %d tasks were stolen\n", primes, stolen,
               TASKS);
    MPI_Win_free(&win);
    MPI_Finalize();
    return primes != PRIMES_BELOW_A_MILLION;
}
