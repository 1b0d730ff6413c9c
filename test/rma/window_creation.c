// RUN: ranks=1,4
#include "windows.h"

static MPI_Win make(int flavor, MPI_Aint bytes, int unit, MPI_Info info, MPI_Comm comm, void *memory,
                    char **base)
{
    MPI_Win win;
    *base = memory;
    if (flavor == MPI_WIN_FLAVOR_CREATE)
        MPI_Win_create(memory, bytes, unit, info, comm, &win);
    else if (flavor == MPI_WIN_FLAVOR_ALLOCATE)
        MPI_Win_allocate_c(bytes, unit, info, comm, base, &win);
    else if (flavor == MPI_WIN_FLAVOR_SHARED)
        MPI_Win_allocate_shared(bytes, unit, info, comm, base, &win);
    else
        MPI_Win_create_dynamic(info, comm, &win);
    if (flavor == MPI_WIN_FLAVOR_DYNAMIC)
        MPI_Win_attach(win, memory, bytes);
    return win;
}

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

static void shared_parts_lie_end_to_end(void)
{
    char *base;
    MPI_Aint bytes, own = size == 1 || rank % 2 ? 10 + rank : 0;
    MPI_Win win = make(MPI_WIN_FLAVOR_SHARED, own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, NULL, &base);
    memset(base, 'a' + rank, own);
    MPI_Win_fence(0, win);
    char *next = query(win, MPI_PROC_NULL, &bytes);
    CHECK_EQ(bytes, size == 1 ? 10 : 11);
    for (int owner = 0; owner < size; owner++, next += bytes) {
        CHECK(query(win, owner, &bytes) == next && (owner != rank || next == base));
        CHECK(bytes == 0 || next[bytes - 1] == 'a' + owner);
    }
    MPI_Win_free(&win);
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
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_set_info(win, info);
    CHECK_STR(hint_of(win, "accumulate_ordering"), "none");
    MPI_Info_free(&info);
    MPI_Win_free(&win);
}

static void rows_and_columns_again_and_again(int flavor)
{
    MPI_Comm lines[2];
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &lines[0]);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &lines[1]);
    for (int round = 0; round < 30; round++) {
        static char memory[2][8];
        char *base, name[MPI_MAX_OBJECT_NAME];
        MPI_Win wins[2];
        for (int i = 0; i < 2; i++)
            wins[i] = make(flavor, 8, 1, MPI_INFO_NULL, lines[i], memory[i], &base);
        MPI_Fint handle = MPI_Win_c2f(wins[1]), of_rank_0 = handle;
        MPI_Bcast(&of_rank_0, 1, MPI_INT, 0, MPI_COMM_WORLD);
        CHECK(handle == of_rank_0 && MPI_Win_f2c(handle) == wins[1]);
        MPI_Group group, expected;
        int likeness, length;
        MPI_Win_get_group(wins[1], &group);
        MPI_Comm_group(lines[1], &expected);
        MPI_Group_compare(group, expected, &likeness);
        CHECK_EQ(likeness, MPI_IDENT);
        MPI_Group_free(&group);
        MPI_Group_free(&expected);
        MPI_Win_set_name(wins[0], "row");
        MPI_Win_get_name(wins[0], name, &length);
        CHECK(length == 3 && strcmp(name, "row") == 0);
        MPI_Win_free(&wins[round % 2]);
        MPI_Win_free(&wins[1 - round % 2]);
    }
    MPI_Comm_free(&lines[0]);
    MPI_Comm_free(&lines[1]);
}

int main(void)
{
    test_init();
    bool one_node = on_one_node();
    for (int flavor = MPI_WIN_FLAVOR_CREATE; flavor <= MPI_WIN_FLAVOR_SHARED; flavor++) {
        alone(flavor);
        if (flavor == MPI_WIN_FLAVOR_SHARED && !one_node)
            continue;
        empty_everywhere(flavor);
        hints_show_what_is_in_force(flavor);
        rows_and_columns_again_and_again(flavor);
        if (flavor != MPI_WIN_FLAVOR_DYNAMIC)
            the_targets_unit_and_size_decide(flavor);
        if (flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED) {
            alignment_holds_in_every_mapping(flavor, "128");
            alignment_holds_in_every_mapping(flavor, "2097152");
        }
    }
    if (one_node)
        shared_parts_lie_end_to_end();
    on_every_memory(20000, a_queried_pointer_really_maps_the_memory);
    return test_finish();
}
