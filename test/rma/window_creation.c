// RUN: ranks=1,4
// RUN: ranks=3 configs=two-hosts,ucx-two-hosts
#include "flavors.h"

static void *attribute(MPI_Win win, int key)
{
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

static void alone(int flavor)
{
    long stack[2], value = 5 + rank, fetched;
    char *base;
    MPI_Win win = make(flavor, sizeof stack, 8, MPI_INFO_NULL, MPI_COMM_SELF, stack, &base);
    bool dynamic = flavor == MPI_WIN_FLAVOR_DYNAMIC;
    CHECK(attribute(win, MPI_WIN_BASE) == (dynamic ? MPI_BOTTOM : base));
    CHECK_EQ(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), dynamic ? 0 : 16);
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_DISP_UNIT), dynamic ? 1 : 8);
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), flavor);
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    MPI_Aint second = dynamic ? (MPI_Aint)&stack[1] : 1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    ((long *)base)[1] = 3;
    MPI_Fetch_and_op(&value, &fetched, MPI_LONG, 0, second, MPI_SUM, win);
    MPI_Win_unlock(0, win);
    CHECK(fetched == 3 && ((long *)base)[1] == 8 + rank);
    MPI_Win_free(&win);
}

static void empty_everywhere(int flavor)
{
    char *base;
    MPI_Win win = make(flavor, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, NULL, &base);
    MPI_Win_fence(0, win);
    MPI_Put(NULL, 0, MPI_INT, next_rank(), 0, 0, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Aint bytes = -1;
    int unit;
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &base);
    CHECK_EQ(bytes, 0);
    MPI_Win_free(&win);
}

static void the_targets_unit_and_size_decide(int flavor)
{
    static char memory[64];
    char *base, mark = (char)(rank + 1);
    int unit = rank % 2 ? 8 : 1;
    MPI_Win win = make(flavor, 4L * unit, unit, MPI_INFO_NULL, MPI_COMM_WORLD, memory, &base);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    CHECK_CLASS(MPI_Put(&mark, 1, MPI_CHAR, next_rank(), 3, 1, MPI_CHAR, win), MPI_SUCCESS);
    CHECK_CLASS(MPI_Put(&mark, 1, MPI_CHAR, next_rank(), 4, 1, MPI_CHAR, win), MPI_ERR_RMA_RANGE);
    if (next_rank() % 2) /* times 8, this wraps to 0 */
        CHECK_CLASS(MPI_Put(&mark, 1, MPI_CHAR, next_rank(), 1L << 61, 1, MPI_CHAR, win), MPI_ERR_RMA_RANGE);
    MPI_Win_fence(0, win);
    CHECK_EQ(base[3L * unit], previous_rank() + 1);
    MPI_Win_free(&win);
}

static char *query(MPI_Win win, int owner, MPI_Aint *bytes)
{
    char *base;
    int unit;
    MPI_Win_shared_query(win, owner, bytes, &unit, &base);
    return base;
}

/* Of several ranks, the even ones are empty. */
static void shared_parts_lie_in_order(bool contiguous)
{
    MPI_Comm node;
    int member, members;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &member);
    MPI_Comm_size(node, &members);
    MPI_Info info = info_with("alloc_shared_noncontig", contiguous ? "false" : "true");
    char *base;
    MPI_Aint bytes, own = members == 1 || member % 2 ? 10 + member : 0;
    MPI_Win win = make(MPI_WIN_FLAVOR_SHARED, own, 1, info, node, NULL, &base);
    if (own)
        memset(base, 'a' + member, own);
    MPI_Win_fence(0, win);
    char *next = query(win, MPI_PROC_NULL, &bytes);
    CHECK(bytes == 10 + (members > 1) && *next == 'a' + (members > 1));
    for (int owner = 0; owner < members; owner++, next += bytes) {
        const char *part = query(win, owner, &bytes);
        CHECK(!contiguous || (part == next && (owner != member || part == base)));
        CHECK(bytes == 0 || part[bytes - 1] == 'a' + owner);
    }
    MPI_Win_free(&win);
    MPI_Info_free(&info);
    MPI_Comm_free(&node);
}

static void a_queried_pointer_really_maps_the_memory(struct window *w)
{
    MPI_Aint bytes;
    w->base[19999] = (char)(rank + 1);
    MPI_Win_fence(0, w->win);
    const char *base = query(w->win, next_rank(), &bytes);
    CHECK(bytes == 0 || (bytes == 20000 && base[19999] == next_rank() + 1));
    query(w->win, rank, &bytes);
    CHECK_EQ(bytes, w->starts[0] ? 0 : 20000);
    int mine = w->memory == ALLOCATED || w->memory == SHARED || w->memory == ALLOC_MEM, theirs;
    MPI_Sendrecv(&mine, 1, MPI_INT, previous_rank(), 0, &theirs, 1, MPI_INT, next_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    query(w->win, next_rank(), &bytes);
    CHECK(bytes || !theirs || strcmp(test_config(), "sm") != 0);
}

static void alignment_holds_in_every_mapping(int flavor, const char *alignment)
{
    MPI_Info info = info_with("mpi_minimum_memory_alignment", alignment);
    char *base;
    MPI_Aint bytes, wanted = strtol(alignment, NULL, 10);
    MPI_Win win = make(flavor, rank ? 0 : 24, 1, info, MPI_COMM_WORLD, NULL, &base);
    CHECK_EQ((uintptr_t)query(win, 0, &bytes) % wanted, 0);
    CHECK_STR(hint_of(win, "mpi_minimum_memory_alignment"), alignment);
    MPI_Win_free(&win);
    MPI_Alloc_mem(24, info, &base);
    CHECK_EQ((uintptr_t)base % wanted, 0);
    MPI_Free_mem(base);
    MPI_Info_free(&info);
}

static void hints_show_what_is_in_force(int flavor)
{
    MPI_Info info = info_with("no_locks", "ture");
    MPI_Info_set(info, "accumulate_ordering", "waw,rar");
    MPI_Info_set(info, "accumulate_ops", "same-op");
    MPI_Info_set(info, "same_size", "true");
    MPI_Info_set(info, "mpi_accumulate_granularity", "8x");
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "100");
    MPI_Info_set(info, "alloc_shared_noncontig", "flase");
    MPI_Info_set(info, "nonsense", "1");
    char *base;
    MPI_Win win = make(flavor, 0, 1, info, MPI_COMM_WORLD, NULL, &base);
    CHECK_STR(hint_of(win, "no_locks"), "false");
    CHECK_STR(hint_of(win, "accumulate_ordering"), "rar,waw");
    CHECK_STR(hint_of(win, "accumulate_ops"), "same_op_no_op");
    CHECK_STR(hint_of(win, "same_size"), "true");
    CHECK_STR(hint_of(win, "same_disp_unit"), "false");
    CHECK_STR(hint_of(win, "mpi_accumulate_granularity"), "0");
    CHECK_STR(hint_of(win, "alloc_shared_noncontig"), flavor == MPI_WIN_FLAVOR_SHARED ? "false" : "");
    CHECK_STR(hint_of(win, "nonsense"), "");
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED)
        CHECK_STR(hint_of(win, "mpi_minimum_memory_alignment"), "32");
    MPI_Info_set(info, "accumulate_ordering", "rar,wwa");
    MPI_Win_set_info(win, info);
    CHECK_STR(hint_of(win, "accumulate_ordering"), "rar,waw");
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_set_info(win, info);
    CHECK_STR(hint_of(win, "accumulate_ordering"), "none");
    MPI_Info_free(&info);
    MPI_Win_free(&win);
}

static void names_are_kept(int flavor)
{
    char *base, name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Win win = make(flavor, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, NULL, &base);
    MPI_Win_set_name(win, "row");
    MPI_Win_get_name(win, name, &length);
    CHECK(length == 3 && strcmp(name, "row") == 0);
    MPI_Win_free(&win);
}

/* Whichever window a rank asks about first, and after one has been replaced. */
static void fortran_handles_agree(int flavor)
{
    enum { WINDOWS = 3 };
    MPI_Win wins[WINDOWS];
    MPI_Fint handles[WINDOWS], of_rank_0[WINDOWS];
    char *base;
    for (int i = 0; i < WINDOWS; i++)
        wins[i] = make(flavor, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, NULL, &base);
    MPI_Win_free(&wins[1]);
    wins[1] = make(flavor, 0, 1, MPI_INFO_NULL, MPI_COMM_SELF, NULL, &base);
    for (int turn = 0; turn < WINDOWS; turn++) {
        int i = (turn + rank) % WINDOWS;
        of_rank_0[i] = handles[i] = MPI_Win_c2f(wins[i]);
    }
    MPI_Bcast(of_rank_0, WINDOWS, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = 0; i < WINDOWS; i++) {
        CHECK(handles[i] == of_rank_0[i] && MPI_Win_f2c(handles[i]) == wins[i]);
        MPI_Win_free(&wins[i]);
    }
}

int main(void)
{
    test_init();
    FOR_EACH_FLAVOR(flavor)
    {
        alone(flavor);
        if (!can_make(flavor, MPI_COMM_WORLD))
            continue;
        empty_everywhere(flavor);
        hints_show_what_is_in_force(flavor);
        names_are_kept(flavor);
        fortran_handles_agree(flavor);
        if (flavor != MPI_WIN_FLAVOR_DYNAMIC)
            the_targets_unit_and_size_decide(flavor);
        if (flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED) {
            alignment_holds_in_every_mapping(flavor, "128");
            alignment_holds_in_every_mapping(flavor, "2097152");
        }
    }
    shared_parts_lie_in_order(true);
    shared_parts_lie_in_order(false);
    on_every_memory(20000, a_queried_pointer_really_maps_the_memory);
    return test_finish();
}
