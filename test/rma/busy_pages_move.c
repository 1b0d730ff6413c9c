// RUN: ranks=2,3 configs=sm quiet env=OMPI_MCA_osc_sm_share_pages=auto
#include "moving.h"
#include "usage.h"

#include <malloc.h>
#include <sys/mman.h>

static long page;

/* Collective: whether rank 0's word at `place` is reached by loads and stores. */
static bool is_direct(MPI_Win win, MPI_Aint place)
{
    long value, before = carried(win, "shm") + carried(win, "cross_memory");
    MPI_Win_lock_all(0, win);
    MPI_Get(&value, 1, MPI_LONG, 0, place, 1, MPI_LONG, win);
    MPI_Win_unlock_all(win);
    int direct = carried(win, "shm") + carried(win, "cross_memory") == before;
    MPI_Allreduce(MPI_IN_PLACE, &direct, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return direct;
}

static void a_whole_block_moves(long *block, long bytes)
{
    fill_pattern(block, bytes);
    MPI_Win win = window_over(block, bytes);
    CHECK_STR(hint_of(win, "oriel_share_pages"), "auto");
    CHECK(!is_direct(win, 0));
    CHECK_STR(hint_of(win, "oriel_unmoved_because"), NOT_BUSY);
    check_moves(win, block, 0);
    CHECK_EQ(moved_bytes(win), rank == 0 ? bytes : 0);
    CHECK(is_direct(win, 0) && is_direct(win, bytes / 2) && is_direct(win, bytes - 8));

    MPI_Aint their_bytes;
    int unit;
    void *theirs;
    MPI_Win_shared_query(win, 0, &their_bytes, &unit, &theirs);
    CHECK_EQ(their_bytes, rank == 0 ? bytes : 0);
    MPI_Win_free(&win);

    CHECK(!is_in_shared_pages(block) && !is_in_shared_pages(block + bytes / 16));
    block = realloc(block, 3 * bytes);
    check_pattern(block, 1, bytes);
    long *inner = (long *)(((uintptr_t)block + 2 * page) & -page);
    madvise(inner, page, MADV_DONTNEED);
    CHECK_EQ(*inner, 0);
    free(block);
}

static void pages_with_neighbours_stay(void)
{
    long *block = malloc(BLOCK_BYTES), bytes = BLOCK_BYTES / 2, pair[2];
    fill_pattern(block, BLOCK_BYTES);
    MPI_Win win = window_over(block + 10, bytes);
    check_moves(win, block + 10, 0);
    CHECK(!is_direct(win, 0) && is_direct(win, page) && !is_direct(win, bytes - 8));
    if (rank == 0) {
        CHECK_EQ(moved_bytes(win), bytes - page);
        CHECK_STR(hint_of(win, "oriel_unmoved_because"), "it shares a page with other data");
    }
    long across = (page - 16 - 80 - 8) / 8;
    MPI_Win_fence(0, win);
    MPI_Get(pair, 2, MPI_LONG, 0, across * 8, 2, MPI_LONG, win);
    MPI_Win_fence(0, win);
    CHECK(pair[0] == (10 + across) * 7 && pair[1] == (11 + across) * 7);
    MPI_Win_free(&win);
    check_pattern(block, 11, BLOCK_BYTES);

    win = window_over(block + 10, page);
    CHECK_STR(hint_of(win, "oriel_unmoved_because"), "it holds no whole page");
    MPI_Win_free(&win);
    free(block);
}

/* As many round trips pay for a move several times over, but as many operations in one batch would not. */
static void waiting_for_fetches_pays(bool by_request)
{
    long bytes = 1 << 20, *block = calloc(1, bytes), value;
    MPI_Win win = window_over(block, bytes);
    MPI_Win_lock_all(0, win);
    for (int i = 0; rank == 1 && i < 50000; i++) {
        MPI_Request request;
        if (by_request) {
            MPI_Rget(&value, 1, MPI_LONG, 0, page, 1, MPI_LONG, win, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
        } else {
            MPI_Fetch_and_op(NULL, &value, MPI_LONG, 0, page, MPI_NO_OP, win);
            MPI_Win_flush_local(0, win);
        }
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(is_direct(win, page));
    MPI_Win_free(&win);
    free(block);
}

static void false_means_never(void)
{
    long *block = calloc(1, BLOCK_BYTES), one = 1;
    MPI_Info info = info_with("oriel_share_pages", "false");
    MPI_Win win;
    MPI_Win_create(block, BLOCK_BYTES, 1, info, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 1000000; i++)
        MPI_Put(&one, 1, MPI_LONG, 0, 8L * rank, 1, MPI_LONG, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK(!is_direct(win, page) && !moved_bytes(win));
    MPI_Win_free(&win);
    MPI_Info_free(&info);
    free(block);
}

static void each_busy_region_moves(void)
{
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    long *blocks[3];
    MPI_Aint places[3];
    for (int i = 0; i < 3; i++) {
        fill_pattern(blocks[i] = malloc(BLOCK_BYTES), BLOCK_BYTES);
        MPI_Win_attach(win, blocks[i], BLOCK_BYTES);
        MPI_Get_address(blocks[i], &places[i]);
    }
    MPI_Bcast(places, 3, MPI_AINT, 0, MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) {
        CHECK(!is_direct(win, places[i]));
        check_moves(win, blocks[i], places[i]);
        CHECK(is_direct(win, places[i]) && is_direct(win, places[0] + BLOCK_BYTES - 8));
    }
    CHECK(!is_direct(win, places[2]));
    MPI_Win_detach(win, blocks[0]);
    CHECK(!is_in_shared_pages(blocks[0]) && moved_bytes(win) == (rank == 0 ? BLOCK_BYTES : 0));
    MPI_Win_attach(win, blocks[0], BLOCK_BYTES);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!is_direct(win, places[0]));
    check_moves(win, blocks[0], places[0]);
    MPI_Win_free(&win);
    for (int i = 0; i < 3; i++) {
        CHECK(!is_in_shared_pages(blocks[i]));
        check_pattern(blocks[i], 1, BLOCK_BYTES);
        free(blocks[i]);
    }
}

static void overlapping_windows_agree(void)
{
    long *block = calloc(1, BLOCK_BYTES), *word = block + BLOCK_BYTES / 16;
    MPI_Win half = window_over(word - page, BLOCK_BYTES / 4), whole = window_over(block, BLOCK_BYTES);
    check_moves(half, word, 8 * page);
    check_moves(whole, word, BLOCK_BYTES / 2);
    MPI_Win_free(&half);
    CHECK(is_direct(whole, BLOCK_BYTES / 2) && is_in_shared_pages(word) == (rank == 0));
    MPI_Win_free(&whole);
    CHECK(!is_in_shared_pages(word) && (rank || *word > 0));
    free(block);
}

int main(void)
{
    become_ordinary_user();
    test_init();
    skip_if_instrumented();
    page = getpagesize();
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    a_whole_block_moves(malloc(BLOCK_BYTES), BLOCK_BYTES);
    a_whole_block_moves(malloc(300008), 300008);
    a_whole_block_moves(aligned_alloc(64, 1 << 20), 1 << 20);
    pages_with_neighbours_stay();
    waiting_for_fetches_pays(true);
    waiting_for_fetches_pays(false);
    false_means_never();
    each_busy_region_moves();
    overlapping_windows_agree();
    return test_finish();
}
