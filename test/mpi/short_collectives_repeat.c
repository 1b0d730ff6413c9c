// RUN: ranks=2,3,7,11
// RUN: ranks=5 configs=two-hosts
/* Barriers and short allreduces, for long enough that they move from messages to the node's tree. */
#include "check.h"

#include "../rma/usage.h"

enum { ROUNDS = 140, LONGEST = 16 };

/* The map x -> scale * x + shift. */
struct affine {
    unsigned gap, scale, shift;
};

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (struct affine *first = in, *then = inout; then < (struct affine *)inout + *count; first++, then++) {
        then->shift += first->shift * then->scale;
        then->scale *= first->scale;
    }
}

static void order_and_gaps_are_kept(void)
{
    MPI_Datatype pair, type;
    MPI_Op op;
    MPI_Type_create_indexed_block(1, 2, (int[]){1}, MPI_UNSIGNED, &pair);
    MPI_Type_create_resized(pair, 0, sizeof(struct affine), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(compose, 0, &op);
    for (int round = 0; round < ROUNDS; round++) {
        struct affine input[LONGEST], result[LONGEST];
        int count = 1 + round % LONGEST;
        for (int i = 0; i < count; i++) {
            input[i] = (struct affine){1, 2 * rank + 3, rank + round + i};
            result[i] = round % 3 ? (struct affine){1, 0, 0} : input[i];
        }
        MPI_Allreduce(round % 3 ? input : MPI_IN_PLACE, result, count, type, op, MPI_COMM_WORLD);
        for (int i = 0; i < count; i++) {
            struct affine expected = {1, 1, 0};
            for (int owner = size - 1; owner >= 0; owner--)
                compose(&(struct affine){1, 2 * owner + 3, owner + round + i}, &expected, &(int){1}, NULL);
            CHECK(memcmp(&result[i], &expected, sizeof expected) == 0);
        }
        struct {
            double value;
            int owner;
        } best = {rank == round % size, rank};
        MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
        CHECK_EQ(best.owner, round % size);
    }
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Type_free(&pair);
}

/* Whoever comes last, and from a communicator's first call on. */
static void sums_have_the_same_bits(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    double input[8], sum[8], first[8];
    for (int i = 0; i < 8; i++)
        input[i] = (rank % 2 ? -1e9 : 1e9) / (3 + i) + 1.0 / (rank + 7 + i);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Allreduce(input, sum, 8, MPI_DOUBLE, MPI_SUM, comm);
        if (round == 0)
            memcpy(first, sum, sizeof sum);
        MPI_Bcast(first, 8, MPI_DOUBLE, round % size, comm);
        for (int i = 0; i < 8; i++)
            CHECK(sum[i] == first[i]);
    }
    MPI_Comm_free(&comm);
}

/* One rank enters only after a synchronous send, which the rank in the barrier must serve. */
static void barriers_wait_for_everyone(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int late = round % size, early = (round + 1) % size, token = -1;
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == early)
            MPI_Irecv(&token, 1, MPI_INT, late, 0, MPI_COMM_WORLD, &request);
        if (rank == late)
            MPI_Ssend(&round, 1, MPI_INT, early, 0, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK_EQ(token, rank == early ? round : -1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* A tree takes at least 1 KiB. The first half lets the message rings fill. */
static void trees_are_given_back(void)
{
    enum { COMMUNICATORS = 500 };
    long before = 0;
    for (int i = 0; i < 2 * COMMUNICATORS; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        for (int round = 0; round < ROUNDS; round++)
            MPI_Barrier(comm);
        MPI_Comm_free(&comm);
        if (i == COMMUNICATORS)
            before = status_value("RssShmem:");
    }
    CHECK(status_value("RssShmem:") - before < COMMUNICATORS / 2);
}

static void different_counts_are_an_error(void)
{
    MPI_Comm node;
    int values[2] = {0}, place, ranks;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_set_errhandler(node, MPI_ERRORS_RETURN);
    MPI_Comm_rank(node, &place);
    MPI_Comm_size(node, &ranks);
    for (int round = 0; round < ROUNDS; round++)
        MPI_Barrier(node);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, values, place == 1 ? 2 : 1, MPI_INT, MPI_SUM, node),
                ranks > 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    MPI_Comm_free(&node);
}

int main(void)
{
    test_init();
    barriers_wait_for_everyone();
    order_and_gaps_are_kept();
    sums_have_the_same_bits();
    if (size == 2)
        trees_are_given_back();
    different_counts_are_an_error();
    return test_finish();
}
