/* Gather, scatter and allgather. Short blocks travel packed together, in logarithmically many steps;
 * long ones go straight to their places, since passing them on would only add copies. */
#include "ompi/coll/schedule.h"

#define SHORT_BLOCK_BYTES 2048
#define DIRECT_RANKS 3

static bool use_tree(int size, size_t block_bytes)
{
    return size > DIRECT_RANKS && block_bytes <= SHORT_BLOCK_BYTES;
}

/* A vertex of a binomial tree, with the packed blocks of itself and those below it. */
struct subtree {
    int vertex, span; /* the next `span` vertices, as far as they exist, are ours */
    int size, root;
    size_t block_bytes;
    struct ompi_buffer packed;
};

static struct subtree subtree_of(struct ompi_schedule *schedule, int root, size_t block_bytes)
{
    int size = schedule->local.size, vertex = ompi_ring_step(schedule->local.rank, -root, size), span = 1;
    while (span < size && !(vertex & span))
        span *= 2;
    size_t bytes = OPAL_MIN(span, size - vertex) * block_bytes;
    return (struct subtree){vertex, span, size, root, block_bytes, ompi_scratch(schedule, bytes, MPI_BYTE)};
}

static struct ompi_buffer blocks_of(const struct subtree *tree, int first, int count)
{
    count = OPAL_MIN(count, tree->size - tree->vertex - first);
    return ompi_buffer_slice(tree->packed, first * tree->block_bytes, count * tree->block_bytes);
}

static int rank_at(const struct subtree *tree, int distance)
{
    return ompi_ring_step(tree->vertex + distance, tree->root, tree->size);
}

static void gather_by_tree(struct ompi_schedule *schedule, struct ompi_buffer mine,
                           const struct ompi_blocks *all, int root, size_t block_bytes)
{
    struct subtree tree = subtree_of(schedule, root, block_bytes);
    for (int child = 1; child < tree.span && tree.vertex + child < tree.size; child *= 2)
        ompi_step_receive(schedule, &schedule->local, rank_at(&tree, child), blocks_of(&tree, child, child));
    ompi_step_wait(schedule);
    if (tree.vertex) {
        ompi_step_copy(schedule, blocks_of(&tree, 0, 1), mine);
        ompi_step_send(schedule, &schedule->local, rank_at(&tree, -tree.span), tree.packed);
        return;
    }
    for (int vertex = 1; vertex < tree.size; vertex++)
        ompi_step_copy(schedule, ompi_blocks_at(all, rank_at(&tree, vertex)), blocks_of(&tree, vertex, 1));
}

static void scatter_by_tree(struct ompi_schedule *schedule, const struct ompi_blocks *all,
                            struct ompi_buffer mine, int root, size_t block_bytes)
{
    struct subtree tree = subtree_of(schedule, root, block_bytes);
    if (tree.vertex) {
        ompi_step_receive(schedule, &schedule->local, rank_at(&tree, -tree.span), tree.packed);
        ompi_step_wait(schedule);
        ompi_step_copy(schedule, mine, blocks_of(&tree, 0, 1));
    } else {
        for (int vertex = 1; vertex < tree.size; vertex++)
            ompi_step_copy(schedule, blocks_of(&tree, vertex, 1),
                           ompi_blocks_at(all, rank_at(&tree, vertex)));
    }
    for (int child = tree.span / 2; child; child /= 2)
        if (tree.vertex + child < tree.size)
            ompi_step_send(schedule, &schedule->local, rank_at(&tree, child), blocks_of(&tree, child, child));
}

int ompi_coll_gather(MPI_Comm comm, struct ompi_buffer mine, const struct ompi_blocks *all, bool varied,
                     int root, MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, request);
    bool intra = !comm->remote_group, is_root = root == (intra ? comm->rank : MPI_ROOT);
    size_t block_bytes = intra && !varied ? ompi_buffer_bytes(is_root ? all->first : mine) : SIZE_MAX;
    if (use_tree(comm->size, block_bytes)) {
        gather_by_tree(schedule, mine, all, root, block_bytes);
    } else if (is_root) {
        for (int rank = 0; rank < comm->peers->size; rank++)
            if (rank != root)
                ompi_step_receive(schedule, &schedule->peers, rank, ompi_blocks_at(all, rank));
    } else if (root != MPI_PROC_NULL) {
        ompi_step_send(schedule, &schedule->peers, root, mine);
    }
    if (intra && is_root && mine.base != MPI_IN_PLACE)
        ompi_step_copy(schedule, ompi_blocks_at(all, root), mine);
    return ompi_schedule_end(schedule);
}

int ompi_coll_scatter(MPI_Comm comm, const struct ompi_blocks *all, struct ompi_buffer mine, bool varied,
                      int root, MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, request);
    bool intra = !comm->remote_group, is_root = root == (intra ? comm->rank : MPI_ROOT);
    size_t block_bytes = intra && !varied ? ompi_buffer_bytes(is_root ? all->first : mine) : SIZE_MAX;
    if (use_tree(comm->size, block_bytes)) {
        scatter_by_tree(schedule, all, mine, root, block_bytes);
    } else if (is_root) {
        for (int rank = 0; rank < comm->peers->size; rank++)
            if (rank != root)
                ompi_step_send(schedule, &schedule->peers, rank, ompi_blocks_at(all, rank));
    } else if (root != MPI_PROC_NULL) {
        ompi_step_receive(schedule, &schedule->peers, root, mine);
    }
    if (intra && is_root && mine.base != MPI_IN_PLACE)
        ompi_step_copy(schedule, mine, ompi_blocks_at(all, root));
    return ompi_schedule_end(schedule);
}

/* The packed size of `count` ranks' blocks, around the ring from `first`. */
static size_t bytes_of_ranks(const struct ompi_blocks *all, int first, int count, int size)
{
    if (!all->counts.values)
        return count * ompi_buffer_bytes(all->first);
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += ompi_buffer_bytes(ompi_blocks_at(all, ompi_ring_step(first, i, size)));
    return bytes;
}

/* Bruck's algorithm: each round doubles the run of following ranks' blocks that we hold. */
static void allgather_by_doubling(struct ompi_schedule *schedule, const struct ompi_blocks *all, size_t total)
{
    const struct ompi_team *team = &schedule->local;
    int rank = team->rank, size = team->size;
    struct ompi_buffer packed = ompi_scratch(schedule, total, MPI_BYTE);
    size_t own = bytes_of_ranks(all, rank, 1, size), held = own;
    ompi_step_copy(schedule, packed, ompi_blocks_at(all, rank));
    for (int distance = 1; distance < size; distance *= 2) {
        int count = OPAL_MIN(distance, size - distance), from = ompi_ring_step(rank, distance, size);
        size_t arriving = bytes_of_ranks(all, from, count, size);
        ompi_step_exchange(schedule, team, ompi_ring_step(rank, -distance, size),
                           ompi_buffer_slice(packed, 0, bytes_of_ranks(all, rank, count, size)), from,
                           ompi_buffer_slice(packed, held, arriving));
        held += arriving;
    }
    size_t offset = own;
    for (int distance = 1; distance < size; distance++) {
        struct ompi_buffer block = ompi_blocks_at(all, ompi_ring_step(rank, distance, size));
        ompi_step_copy(schedule, block, ompi_buffer_slice(packed, offset, ompi_buffer_bytes(block)));
        offset += ompi_buffer_bytes(block);
    }
}

OPAL_INLINE void allgather_locally(struct ompi_schedule *schedule, struct ompi_buffer mine,
                                   const struct ompi_blocks *all)
{
    const struct ompi_team *team = &schedule->local;
    int rank = team->rank, size = team->size;
    if (mine.base == MPI_IN_PLACE)
        mine = ompi_blocks_at(all, rank);
    size_t total = size > DIRECT_RANKS ? bytes_of_ranks(all, 0, size, size) : SIZE_MAX;
    if (total <= (size_t)size * SHORT_BLOCK_BYTES) {
        ompi_step_copy(schedule, ompi_blocks_at(all, rank), mine);
        allgather_by_doubling(schedule, all, total);
        return;
    }
    for (int distance = 1; distance < size; distance++) {
        int from = ompi_ring_step(rank, -distance, size);
        ompi_step_send(schedule, team, ompi_ring_step(rank, distance, size), mine);
        ompi_step_receive(schedule, team, from, ompi_blocks_at(all, from));
    }
    /* Our own block is copied while the others travel. */
    ompi_step_copy(schedule, ompi_blocks_at(all, rank), mine);
}

int ompi_coll_allgather(MPI_Comm comm, struct ompi_buffer mine, const struct ompi_blocks *all,
                        MPI_Request *request)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, request);
    if (comm->remote_group)
        ompi_steps_pairwise(schedule, &(struct ompi_blocks){mine, .all_first = true}, all);
    else
        allgather_locally(schedule, mine, all);
    return ompi_schedule_end(schedule);
}

int ompi_coll_allgather_bytes(MPI_Comm comm, const void *mine, void *all, size_t bytes_each)
{
    struct ompi_blocks blocks = {.first = ompi_buffer_of_bytes(all, bytes_each)};
    return ompi_coll_allgather(comm, ompi_buffer_of_bytes(mine, bytes_each), &blocks, NULL);
}

int ompi_coll_allgather_local_bytes(MPI_Comm comm, const void *mine, void *all, size_t bytes_each)
{
    struct ompi_schedule storage, *schedule = ompi_schedule_begin(&storage, comm, NULL, NULL);
    struct ompi_blocks blocks = {.first = ompi_buffer_of_bytes(all, bytes_each)};
    allgather_locally(schedule, ompi_buffer_of_bytes(mine, bytes_each), &blocks);
    return ompi_schedule_end(schedule);
}
