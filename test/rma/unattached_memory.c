// RUN: ranks=2 quiet
// RUN: ranks=1,3 args=lenient env=OMPI_MCA_osc_lenient=1
/* A dynamic window reaches memory that was never attached only under osc_lenient, and then only if it is
 * mapped. */
#include "windows.h"

#include <sys/mman.h>
#include <unistd.h>

#define WORDS 20000

enum place { ON_HEAP, READ_ONLY, NO_ACCESS, PLACES };

static MPI_Win win;
static MPI_Aint next[PLACES];

/* An error may come from the operation, or only from its flush. */
static int flushed(int rc)
{
    int late = MPI_Win_flush(next_rank(), win);
    return rc ?: late;
}

static int get(long *value, MPI_Aint address)
{
    return flushed(MPI_Get(value, 1, MPI_LONG, next_rank(), address, 1, MPI_LONG, win));
}

static int put(long value, MPI_Aint address)
{
    return flushed(MPI_Put(&value, 1, MPI_LONG, next_rank(), address, 1, MPI_LONG, win));
}

/* The block's first word is attached, and the rest is not. */
static void every_operation_works(const long *block)
{
    static long sent[WORDS], got[WORDS];
    for (long i = 0; i < WORDS; i++)
        sent[i] = 3 * i;
    MPI_Datatype alternate;
    MPI_Type_vector(100, 1, 2, MPI_LONG, &alternate);
    MPI_Type_commit(&alternate);
    int to = next_rank();
    MPI_Aint there = next[ON_HEAP];
    long before = -1;
    CHECK_CLASS(flushed(MPI_Put(sent, WORDS, MPI_LONG, to, there, WORDS, MPI_LONG, win)), MPI_SUCCESS);
    CHECK_CLASS(flushed(MPI_Accumulate(sent, 100, MPI_LONG, to, there, 1, alternate, MPI_SUM, win)),
                MPI_SUCCESS);
    CHECK_CLASS(flushed(MPI_Compare_and_swap(&(long){-5}, &sent[1], &before, MPI_LONG, to, there + 8, win)),
                MPI_SUCCESS);
    CHECK_EQ(before, 3);
    CHECK_CLASS(flushed(MPI_Get(got, WORDS, MPI_LONG, to, there, WORDS, MPI_LONG, win)), MPI_SUCCESS);
    MPI_Type_free(&alternate);
    MPI_Barrier(MPI_COMM_WORLD);
    for (long i = 0; i < WORDS; i++) {
        long expected = i == 1 ? -5 : 3 * i + (i < 200 && i % 2 == 0 ? 3 * i / 2 : 0);
        CHECK(got[i] == expected && block[i] == expected);
    }
    CHECK_CLASS(get(&before, next[READ_ONLY]), MPI_SUCCESS);
    CHECK_EQ(before, 42);
}

int main(int argc, char **argv)
{
    (void)argv;
    test_init();
    long page = getpagesize(), value, *block = calloc(WORDS, sizeof *block);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(long *)pages = 42;
    mprotect(pages, page, PROT_READ);
    mprotect(pages + page, page, PROT_NONE);
    MPI_Aint own[PLACES] = {(MPI_Aint)block, (MPI_Aint)pages, (MPI_Aint)pages + page};
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_attach(win, block, sizeof *block);
    MPI_Sendrecv(own, PLACES, MPI_AINT, previous_rank(), 0, next, PLACES, MPI_AINT, next_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, win);
    if (argc > 1) {
        every_operation_works(block);
    } else {
        char text[MPI_MAX_ERROR_STRING];
        int rc = get(&value, next[ON_HEAP] + 8);
        MPI_Error_string(rc, text, &(int){0});
        CHECK_CLASS(rc, MPI_ERR_RMA_RANGE);
        CHECK(strstr(text, "osc_lenient"));
    }
    CHECK_CLASS(put(1, next[READ_ONLY]), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(get(&value, next[NO_ACCESS]), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(get(&value, next[NO_ACCESS] - 4), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(put(1, 64), MPI_ERR_RMA_RANGE);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_EQ(*(long *)pages, 42);
    free(block);
    return test_finish();
}
