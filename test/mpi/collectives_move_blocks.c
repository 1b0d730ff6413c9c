// RUN: ranks=1,2,3,5,8,19
/* Barrier, broadcast and the gather, scatter and all-to-all families, on each side of their size limits. */
#include "collective_forms.h"

#define MOST_RANKS 20
#define GAP (-1)

static struct place at;
static MPI_Datatype spaced; /* receivers leave a gap after each int */
static int *out, *in;
static int length;
static bool varied;
static int out_counts[MOST_RANKS], in_counts[MOST_RANKS], places[MOST_RANKS];

static int count_between(int from, int to)
{
    return varied ? length * ((from + 2 * to) % 3) / 2 : length;
}

static int datum(int from, int to, int index)
{
    return (index * MOST_RANKS + from) * MOST_RANKS + to;
}

/* Varied blocks lie in reverse order. With `to_all`, what a rank sends does not depend on the receiver. */
static void prepare(bool to_all)
{
    memset(in, GAP, 2 * at.peers * length * sizeof(int));
    for (int peer = 0; peer < at.peers; peer++) {
        places[peer] = (varied ? at.peers - 1 - peer : peer) * length;
        out_counts[peer] = count_between(at.me, to_all ? 0 : peer);
        in_counts[peer] = count_between(peer, to_all ? 0 : at.me);
        for (int i = 0; i < length; i++)
            out[places[peer] + i] = datum(at.me, to_all ? 0 : peer, i);
    }
}

static void check_block(int place, int from, int to)
{
    for (int i = 0; i < length; i++) {
        CHECK_EQ(in[2 * (place + i)], i < count_between(from, to) ? datum(from, to, i) : GAP);
        CHECK_EQ(in[2 * (place + i) + 1], GAP);
    }
}

static void check_blocks(int to)
{
    for (int peer = 0; peer < at.peers; peer++)
        check_block(places[peer], peer, to);
}

static const void *own_block(bool in_place)
{
    for (int i = 0; in_place && i < out_counts[0]; i++)
        in[2 * (places[at.me] + i)] = out[i];
    return in_place ? MPI_IN_PLACE : out;
}

static void gathers(bool in_place)
{
    int root = root_argument(at);
    prepare(true);
    const void *mine = own_block(in_place && is_root(at));
    if (varied)
        COLLECTIVE(MPI_Gatherv, MPI_Igatherv, mine, out_counts[0], MPI_INT, in, in_counts, places, spaced,
                   root, at.comm);
    else
        COLLECTIVE(MPI_Gather, MPI_Igather, mine, length, MPI_INT, in, length, spaced, root, at.comm);
    if (is_root(at))
        check_blocks(0);

    prepare(true);
    mine = own_block(in_place);
    if (varied)
        COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, mine, out_counts[0], MPI_INT, in, in_counts, places,
                   spaced, at.comm);
    else
        COLLECTIVE(MPI_Allgather, MPI_Iallgather, mine, length, MPI_INT, in, length, spaced, at.comm);
    check_blocks(0);
}

static void scatters(bool in_place)
{
    int root = root_argument(at);
    void *mine = in_place && is_root(at) ? MPI_IN_PLACE : in;
    prepare(false);
    if (varied)
        COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, out, out_counts, places, MPI_INT, mine,
                   in_counts[at.peers - 1], spaced, root, at.comm);
    else
        COLLECTIVE(MPI_Scatter, MPI_Iscatter, out, length, MPI_INT, mine, length, spaced, root, at.comm);
    if (root >= 0 && mine == in)
        check_block(0, root, at.me);

    prepare(true);
    COLLECTIVE(MPI_Bcast, MPI_Ibcast, is_root(at) ? out : in,
               is_root(at) ? out_counts[0] : in_counts[at.peers - 1], is_root(at) ? MPI_INT : spaced, root,
               at.comm);
    if (root >= 0 && !is_root(at))
        check_block(0, root, 0);
}

static void all_to_all(bool in_place)
{
    prepare(false);
    for (int i = 0; in_place && !varied && i < at.peers * length; i++)
        in[2 * i] = out[i];
    if (!varied) {
        COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, in_place ? MPI_IN_PLACE : out, length, MPI_INT, in, length,
                   spaced, at.comm);
    } else if (!in_place) {
        COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, out, out_counts, places, MPI_INT, in, in_counts, places,
                   spaced, at.comm);
    } else {
        int out_bytes[MOST_RANKS], in_bytes[MOST_RANKS];
        MPI_Datatype out_types[MOST_RANKS], in_types[MOST_RANKS];
        for (int peer = 0; peer < at.peers; peer++) {
            out_bytes[peer] = places[peer] * sizeof(int), in_bytes[peer] = 2 * out_bytes[peer];
            out_types[peer] = MPI_INT, in_types[peer] = spaced;
        }
        COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, out, out_counts, out_bytes, out_types, in, in_counts,
                   in_bytes, in_types, at.comm);
    }
    check_blocks(at.me);
}

/* Nobody's barrier completes while one rank has yet to enter it. */
static void barrier_waits_for(int last)
{
    MPI_Request request;
    int done = 0;
    if (rank != last) {
        MPI_Ibarrier(at.comm, &request);
        for (int i = 0; i < 10; i++)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Send(NULL, 0, MPI_INT, last, 0, MPI_COMM_WORLD);
    } else {
        for (int i = 1; i < size; i++)
            MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Ibarrier(at.comm, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void run_on(MPI_Comm comm)
{
    const int lengths[] = {0, 3, 100, 4200};
    at = place_in(comm);
    for (int l = 0; l < 4; l++) {
        length = lengths[l];
        for (int variant = 0; variant<4 * FORMS; variant += size> 8 && l > 1 ? 3 : 1) {
            bool in_place = variant & 1 && !at.inter;
            varied = variant & 2;
            form = variant / 4;
            gathers(in_place);
            scatters(in_place);
            all_to_all(in_place);
        }
    }
    barrier_waits_for(0);
    barrier_waits_for(size - 1);
}

int main(void)
{
    test_init();
    out = malloc(size * 4200 * sizeof(int));
    in = malloc(2 * size * 4200 * sizeof(int));
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    run_on(MPI_COMM_WORLD);
    if (size > 1) {
        MPI_Comm inter = uneven_intercomm();
        run_on(inter);
        MPI_Comm_free(&inter);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, size, MPI_COMM_WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Allgather(out, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Alltoall(out, 2, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
    MPI_Type_free(&spaced);
    free(out), free(in);
    return test_finish();
}
