// RUN: ranks=1,2,3,4,7
/* Every reduction, with a sum and with an operation that does not commute, on a type with gaps. */
#include "collective_forms.h"

#define MOST 6001
#define GAP 12345u

/* The map x -> scale * x + shift. */
struct affine {
    unsigned gap, scale, shift;
};

static struct place at;
static MPI_Datatype affine_type;
static MPI_Op composition, op;
static struct affine input[MOST], result[MOST];

static struct affine apply(struct affine first, struct affine then)
{
    if (op == MPI_SUM)
        return (struct affine){GAP, first.scale + then.scale, first.shift + then.shift};
    return (struct affine){GAP, first.scale * then.scale, first.shift * then.scale + then.shift};
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == affine_type);
    for (struct affine *first = in, *then = inout; then < (struct affine *)inout + *count; first++, then++)
        *then = apply(*first, *then);
}

static struct affine operand(int owner, int index)
{
    return (struct affine){GAP, 2 * owner + 3, owner * owner + index};
}

static const void *prepare(int count, bool in_place)
{
    for (int i = 0; i < count; i++) {
        input[i] = operand(at.me, i);
        result[i] = in_place ? input[i] : (struct affine){GAP};
    }
    return in_place ? MPI_IN_PLACE : input;
}

static void check_result(int first_index, int count, int owners)
{
    for (int i = 0; i < count && owners; i++) {
        struct affine expected = operand(0, first_index + i);
        for (int owner = 1; owner < owners; owner++)
            expected = apply(expected, operand(owner, first_index + i));
        CHECK(memcmp(&result[i], &expected, sizeof expected) == 0);
    }
}

static void reduce_all_ways(int count, bool in_place)
{
    COLLECTIVE(MPI_Reduce, MPI_Ireduce, prepare(count, in_place && is_root(at)), result, count, affine_type,
               op, root_argument(at), at.comm);
    check_result(0, is_root(at) ? count : 0, at.peers);
    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, prepare(count, in_place), result, count, affine_type, op,
               at.comm);
    check_result(0, count, at.peers);

    int share = count / (at.local * at.peers) * at.peers, counts[8];
    COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, prepare(count, in_place), result, share,
               affine_type, op, at.comm);
    check_result(at.me * share, share, at.peers);
    for (int i = 0; i < at.local; i++)
        counts[i] = count * (i + 1) / at.local - count * i / at.local;
    COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, prepare(count, in_place), result, counts, affine_type,
               op, at.comm);
    check_result(count * at.me / at.local, counts[at.me], at.peers);
    if (at.inter)
        return;
    COLLECTIVE(MPI_Scan, MPI_Iscan, prepare(count, in_place), result, count, affine_type, op, at.comm);
    check_result(0, count, at.me + 1);
    COLLECTIVE(MPI_Exscan, MPI_Iexscan, prepare(count, in_place), result, count, affine_type, op, at.comm);
    check_result(0, count, at.me);
}

static void run_on(MPI_Comm comm)
{
    const int counts[] = {0, 1, 200, MOST};
    at = place_in(comm);
    for (int variant = 0; variant < 32; variant++) {
        op = variant & 1 ? composition : MPI_SUM;
        form = (variant / 2 + variant / 8) % FORMS;
        reduce_all_ways(counts[variant / 8], variant & 4 && !at.inter);
    }
}

static void handles_may_be_freed_under_way(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Datatype type = affine_type;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    at = place_in(comm);
    MPI_Iallreduce(prepare(MOST, false), result, MOST, type, op = composition, comm, &request);
    MPI_Comm_free(&comm), MPI_Op_free(&composition), MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_result(0, MOST, size);
}

/* Every rank reads every share of its input, even one whose own share is empty. */
static void the_whole_input_of_a_scatter_is_checked(void)
{
    int counts[8] = {1};
    CHECK_CLASS(MPI_Reduce_scatter(NULL, result, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Reduce_scatter(MPI_IN_PLACE, NULL, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD),
                MPI_ERR_BUFFER);
    if (size > 1)
        CHECK_CLASS(MPI_Reduce_scatter_block_c(input, result, 1LL << 62, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD),
                    MPI_ERR_COUNT);
}

int main(void)
{
    test_init();
    MPI_Datatype pair;
    MPI_Type_create_indexed_block(1, 2, (int[]){1}, MPI_UNSIGNED, &pair);
    MPI_Type_create_resized(pair, 0, sizeof(struct affine), &affine_type);
    MPI_Type_commit(&affine_type);
    MPI_Type_free(&pair);
    MPI_Op_create(compose, false, &composition);
    run_on(MPI_COMM_WORLD);
    if (size > 1) {
        MPI_Comm inter = uneven_intercomm();
        run_on(inter);
        MPI_Comm_free(&inter);
    }
    handles_may_be_freed_under_way();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Allreduce(input, result, 1, MPI_DOUBLE, MPI_BAND, MPI_COMM_WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(input, result, 1, MPI_INT, MPI_REPLACE, MPI_COMM_WORLD), MPI_ERR_OP);
    the_whole_input_of_a_scatter_is_checked();
    return test_finish();
}
