/* Rank 2 works on rank 0's memory through one window, while ranks 0 and 1 make and free another over it. */
// RUN: ranks=3 configs=sm
#include "moving.h"

#define BYTES (1L << 20)
#define RUN_WORDS (64L << 10)

/* Long transfers, and short ones to a rank that is busy, come by cross-memory attach. */
static long work_until(MPI_Request *request, MPI_Win win, MPI_Aint start)
{
    static long sent[RUN_WORDS], seen[RUN_WORDS];
    long rounds = 0, one = 1;
    for (int done = 0; !done; MPI_Test(request, &done, MPI_STATUS_IGNORE)) {
        rounds++;
        for (long i = 0; i < RUN_WORDS; i += 512)
            sent[i] = rounds;
        MPI_Accumulate(&one, 1, MPI_LONG, 0, start, 1, MPI_LONG, MPI_SUM, win);
        MPI_Win_flush(0, win);
        MPI_Put(sent, RUN_WORDS, MPI_LONG, 0, start + 8, RUN_WORDS, MPI_LONG, win);
        MPI_Win_flush(0, win);
        MPI_Get(seen, RUN_WORDS, MPI_LONG, 0, start + 8, RUN_WORDS, MPI_LONG, win);
        MPI_Win_flush(0, win);
        CHECK(memcmp(sent, seen, sizeof sent) == 0);
    }
    return rounds;
}

static void under_traffic(MPI_Comm pair, bool dynamic, const char *sharing)
{
    long *words = memset(aligned_alloc(getpagesize(), BYTES), 0, BYTES), rounds = 0;
    MPI_Info theirs = info_with("oriel_share_pages", sharing), ours = info_with("oriel_share_pages", "true");
    MPI_Win busy, brief;
    MPI_Aint start = 0;
    if (dynamic) {
        MPI_Win_create_dynamic(theirs, MPI_COMM_WORLD, &busy);
        MPI_Win_attach(busy, words, BYTES);
        MPI_Get_address(words, &start);
        MPI_Bcast(&start, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    } else {
        MPI_Win_create(words, BYTES, 1, theirs, MPI_COMM_WORLD, &busy);
    }
    MPI_Win_lock_all(0, busy);
    for (int i = 0; rank < 2 && i < 60; i++) {
        MPI_Win_create(words, BYTES, 1, ours, pair, &brief);
        CHECK_STR(hint_of(brief, "oriel_share_pages"), "true");
        MPI_Win_free(&brief);
    }
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    if (rank == 2)
        rounds = work_until(&request, busy, start);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(busy);
    MPI_Bcast(&rounds, 1, MPI_LONG, 2, MPI_COMM_WORLD);
    MPI_Win_free(&busy);
    CHECK_EQ(words[0], rank == 0 ? rounds : 0);
    MPI_Info_free(&theirs);
    MPI_Info_free(&ours);
    free(words);
}

int main(void)
{
    test_init();
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2, rank, &pair);
    for (int dynamic = 0; dynamic < 2; dynamic++) {
        under_traffic(pair, dynamic, "false");
        under_traffic(pair, dynamic, "auto");
    }
    MPI_Comm_free(&pair);
    return test_finish();
}
