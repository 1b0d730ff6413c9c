// RUN: ranks=4 configs=mixed-two-hosts,ofi-opx-two-hosts
/* A card keeps the pages that it has registered, so they neither move in nor move back. */
#include "moving.h"
#include "usage.h"

#define PLACE (BLOCK_BYTES / 2)

static long *block;

static MPI_Win offering_window(void)
{
    MPI_Info info = info_with("oriel_share_pages", "true");
    MPI_Win win;
    MPI_Win_create(block, BLOCK_BYTES, 1, info, MPI_COMM_WORLD, &win);
    MPI_Info_free(&info);
    return win;
}

/* Each rank is the target of one on the other host, however the ranks are dealt. */
static void put_to_everyone(MPI_Win win, long value)
{
    MPI_Win_fence(0, win);
    for (int target = 0; target < size; target++)
        MPI_Put(&value, 1, MPI_LONG, target, PLACE + 8L * rank, 1, MPI_LONG, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK(carried(win, "ucx_rma") + carried(win, "ofi_rma"));
    for (int origin = 0; origin < size; origin++)
        CHECK_EQ(block[PLACE / 8 + origin], value);
}

static void registered_before_the_move(void)
{
    MPI_Win registered = window_over(block, BLOCK_BYTES);
    put_to_everyone(registered, 1);
    MPI_Win offered = offering_window();
    CHECK_STR(hint_of(offered, "oriel_unmoved_because"), "the network has registered it");
    CHECK(!is_in_shared_pages(block + PLACE / 8));
    put_to_everyone(registered, 2);
    MPI_Win_free(&offered);
    MPI_Win_free(&registered);
}

static void registered_after_the_move(void)
{
    MPI_Win offered = offering_window(), registered = window_over(block, BLOCK_BYTES);
    CHECK(moved_bytes(offered));
    put_to_everyone(registered, 3);
    MPI_Win_free(&offered);
    CHECK(is_in_shared_pages(block + PLACE / 8));
    put_to_everyone(registered, 4);
    MPI_Win_free(&registered);
}

int main(void)
{
    test_init();
    skip_if_instrumented();
    block = calloc(1, BLOCK_BYTES);
    registered_after_the_move();
    block = calloc(1, BLOCK_BYTES);
    registered_before_the_move();
    return test_finish();
}
