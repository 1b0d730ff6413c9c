/* Checks a node's tree against a made-up machine, and counts the ranks that write each of its cache lines in
 * a round. Linked with the internals, and with the linker's --wrap on sched_getaffinity.
 *
 * The arguments are the placement (block, cyclic or unbound), and how many processors a core, a cache and a
 * package have. */
#include "check.h"

#include "ompi/coll/node_tree.h"
#include "ompi/win/win.h"

static const char *placement;
static int cpus_in[3];

/* A cyclic placement deals the ranks out over two packages. */
static int cpu_of(int owner)
{
    return strcmp(placement, "cyclic") == 0 ? owner % 2 * cpus_in[2] + owner / 2 : owner;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(sched_getaffinity) __real_sched_getaffinity, __wrap_sched_getaffinity;

int __wrap_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cpus)
{
    if (!placement)
        return __real_sched_getaffinity(pid, bytes, cpus);
    CPU_ZERO_S(bytes, cpus);
    for (int cpu = 0; cpu < size; cpu++)
        CPU_SET_S(strcmp(placement, "unbound") == 0 ? cpu : cpu_of(rank), bytes, cpus);
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool is_below(const struct ompi_node_tree *tree, int vertex, int ancestor)
{
    while (vertex >= 0 && vertex != ancestor)
        vertex = tree->vertices[vertex].parent;
    return vertex == ancestor;
}

/* The ranks that share our cache or package form a subtree with nobody else in it. */
static void check_domain(const struct ompi_node_tree *tree, int cpus)
{
    int top = rank;
    for (int other = 0; other < size; other++)
        while (cpu_of(other) / cpus == cpu_of(rank) / cpus && !is_below(tree, other, top))
            top = tree->vertices[top].parent;
    for (int other = 0; other < size; other++)
        CHECK_EQ(is_below(tree, other, top), cpu_of(other) / cpus == cpu_of(rank) / cpus);
}

static void add(const struct ompi_tree_reducer *reducer, const void *in, void *inout)
{
    (void)reducer;
    *(int *)inout += *(const int *)in;
}

/* The ranks arrive one at a time, `stride` apart, and each looks for the lines that it has changed. */
static void count_writers(struct ompi_node_tree *tree, int stride, const struct ompi_tree_reducer *reducer)
{
    int lines = (int)((tree->bytes + OPAL_CACHE_LINE - 1) / OPAL_CACHE_LINE), sum = 0, most = 0;
    int *writers = calloc(lines, sizeof *writers);
    const char *block = (const char *)tree->branches;
    char *before = malloc(tree->bytes);
    if (rank)
        MPI_Recv(writers, lines, MPI_INT, (rank + size - stride) % size, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    memcpy(before, block, tree->bytes);
    opal_enter(OPAL_ALL_LOCKS);
    if (reducer)
        *(int *)ompi_node_tree_value(tree) = rank + stride;
    ompi_node_tree_arrive(tree, reducer);
    opal_leave();
    bool is_last = (rank + stride) % size == 0;
    CHECK_EQ(ompi_node_tree_is_gathered(tree), is_last);
    for (int line = 0; line < lines; line++) {
        size_t at = (size_t)line * OPAL_CACHE_LINE;
        writers[line] += memcmp(before + at, block + at, OPAL_MIN(OPAL_CACHE_LINE, tree->bytes - at)) != 0;
        most = OPAL_MAX(most, writers[line]);
    }
    if (!is_last)
        MPI_Send(writers, lines, MPI_INT, (rank + stride) % size, 0, MPI_COMM_WORLD);
    MPI_Bcast(&most, 1, MPI_INT, size - stride, MPI_COMM_WORLD);
    CHECK(most >= 1 && most <= 8);
    if (reducer) {
        CHECK_EQ(ompi_node_tree_result(tree, reducer, &sum), sizeof sum);
        CHECK_EQ(sum, size * (size - 1) / 2 + size * stride);
    }
    free(before);
    free(writers);
}

static bool has_loaded_hwloc(void)
{
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, "oriel/hardware.so") != NULL;
    fclose(maps);
    return found;
}

static void check_tree(struct ompi_node_tree *tree, bool carries_values)
{
    CHECK_EQ(tree->vertices != NULL, size > 8);
    for (int kind = cpus_in[1] > 8 ? 0 : 1; tree->vertices && strcmp(placement, "unbound") != 0 && kind < 3;
         kind++)
        check_domain(tree, cpus_in[kind]);
    count_writers(tree, size - 1, NULL);
    count_writers(tree, 5, carries_values ? &(struct ompi_tree_reducer){sizeof(int), add} : NULL);
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    unsigned *first = in, *then = inout;
    then[1] += first[1] * then[0];
    then[0] *= first[0];
}

static void order_is_kept(void)
{
    MPI_Op op;
    MPI_Op_create(compose, false, &op);
    unsigned map[2] = {2 * rank + 3, rank}, expected[2] = {1, 0};
    for (int owner = size - 1; owner >= 0; owner--)
        compose((unsigned[]){2 * owner + 3, owner}, expected, NULL, NULL);
    MPI_Allreduce(MPI_IN_PLACE, map, 1, MPI_2INT, op, MPI_COMM_WORLD);
    CHECK(map[0] == expected[0] && map[1] == expected[1]);
    MPI_Op_free(&op);
}

int main(int argc, char **argv)
{
    test_init();
    placement = argv[1];
    for (int i = 2; i < argc; i++)
        cpus_in[i - 2] = (int)strtol(argv[i], NULL, 10);
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Barrier(world);
    CHECK(!world->node_tree && !has_loaded_hwloc());
    for (int i = 0; i < 10; i++)
        MPI_Barrier(world);
    CHECK_EQ(has_loaded_hwloc(), rank == 0 && size > 8 && strcmp(placement, "unbound") != 0);
    check_tree(world->node_tree, true);
    order_is_kept();

    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &win);
    for (int i = 0; i < (size > 8 ? 64 : 8); i++)
        MPI_Win_fence(0, win);
    struct ompi_node_tree *tree = win->core.comm->node_tree;
    uint64_t round = tree->round;
    MPI_Win_fence(0, win);
    CHECK_EQ(tree->round, round + 1);
    MPI_Barrier(world);
    check_tree(tree, false);
    MPI_Win_free(&win);
    return test_finish();
}
