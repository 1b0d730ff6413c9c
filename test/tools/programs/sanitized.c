/* Two ranks make the mistake that the argument names, for a sanitizer to find at the marked line. */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LONGS 256

static const char *mistake;
static int rank, counter;
static MPI_Win heap_win;

static int is(const char *name)
{
    return strcmp(mistake, name) == 0;
}

static void *work(void *slot)
{
    long data[LONGS] = {0};
    for (int round = 0; round < 20; round++) {
        MPI_Put(data, LONGS, MPI_LONG, !rank, (MPI_Aint)slot * LONGS, LONGS, MPI_LONG, heap_win);
        MPI_Win_flush(!rank, heap_win);
        MPI_Sendrecv_replace(data, LONGS, MPI_LONG, !rank, (int)(intptr_t)slot, !rank, (int)(intptr_t)slot,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void *count(void *unused)
{
    counter++; // race
    return unused;
}

static void on_two_threads(void *(*body)(void *))
{
    pthread_t threads[2];
    for (intptr_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, body, (void *)i);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void use_a_heap_window(void)
{
    long *memory = malloc(sizeof(long[2][LONGS]));
    MPI_Win_create(memory, sizeof(long[2][LONGS]), 8, MPI_INFO_NULL, MPI_COMM_WORLD, &heap_win);
    MPI_Win_lock_all(0, heap_win);
    for (int round = 0; round < 2; round++) {
        memset(memory, 1, sizeof(long[2][LONGS]));
        MPI_Barrier(MPI_COMM_WORLD);
        on_two_threads(work);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (is("fatal"))
        MPI_Win_fence(0, heap_win);
    MPI_Win_unlock_all(heap_win);
    MPI_Win_free(&heap_win);
    free(memory);
}

int main(int argc, char **argv)
{
    int provided;
    long *base, *block, *four = calloc(4, sizeof(long));
    MPI_Win win;
    MPI_Datatype spaced;
    mistake = argv[1];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_vector(2, 1, is("strided") ? 4 : 3, MPI_LONG, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Win_allocate(sizeof(long[LONGS]), 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Alloc_mem(sizeof(long[3]), MPI_INFO_NULL, &block);
    base[LONGS - !is("window")] = 1; // window
    block[3 - !is("block")] = 1;     // block
    int length = is("get") ? 5 : 4;
    MPI_Win_lock_all(0, win);
    MPI_Get(four, 1, MPI_LONG, !rank, 0, 1, MPI_LONG, win);
    MPI_Win_flush_all(win);
    MPI_Get(four, length, MPI_LONG, !rank, 0, length, MPI_LONG, win); // get
    MPI_Win_flush_all(win);
    MPI_Get(four, 1, spaced, !rank, 0, 2, MPI_LONG, win); // strided
    MPI_Win_flush_all(win);
    MPI_Accumulate(four + 3 + is("sum"), 1, MPI_LONG, !rank, 9, 1, MPI_LONG, MPI_SUM, win); // sum
    MPI_Win_unlock_all(win);
    MPI_Sendrecv(base, 1, MPI_LONG, rank, 0, four + 3 + is("receive"), 1, MPI_LONG, rank, 0, // receive
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (is("race"))
        on_two_threads(count);
    use_a_heap_window();
    MPI_Free_mem(block);
    MPI_Win_free(&win);
    MPI_Type_free(&spaced);
    free(four);
    return MPI_Finalize();
}
