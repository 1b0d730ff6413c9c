/* Threads share a target, so one's flush completes another's operations. Each then reuses and protects its
 * own buffer, which is no race. */
#include <mpi.h>
#include <omp.h>
#include <sys/mman.h>

enum { THREADS = 4, ROUNDS = 300 };

static void use_buffer(MPI_Win win, long *buffer, int place, int round)
{
    MPI_Request request;
    buffer[0] = round;
    if (round % 3 == 0) {
        MPI_Put(buffer, 1, MPI_LONG, 1, place, 1, MPI_LONG, win);
    } else if (round % 3 == 1) {
        MPI_Fetch_and_op(buffer, buffer + 1, MPI_LONG, 1, place, MPI_SUM, win);
    } else {
        MPI_Rput(buffer, 1, MPI_LONG, 1, place, 1, MPI_LONG, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        buffer[0] = -1;
    }
    MPI_Win_flush(1, win);
    buffer[1] = -1;
}

int main(int argc, char **argv)
{
    static long exposed[THREADS];
    int level, rank;
    MPI_Win win;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create(exposed, sizeof exposed, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
#pragma omp parallel num_threads(THREADS)
    {
        long *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int round = 0; rank == 0 && round < ROUNDS; round++) {
            mprotect(page, 4096, PROT_READ | PROT_WRITE);
            use_buffer(win, page, omp_get_thread_num(), round);
            mprotect(page, 4096, PROT_NONE);
        }
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
