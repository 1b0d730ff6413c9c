/* Checks the result of reduce-scatters, and the bytes that each rank moves. Linked with the internals, and
 * with the linker's --wrap on the calls that start transfers. */
#include "../../mpi/collective_forms.h"

#include "ompi/coll/schedule.h"

enum layout { EVEN, RAGGED, ONE_OWNER, LAYOUTS };

static size_t sent, received;
static MPI_Op composition;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(ompi_schedule_send) __real_ompi_schedule_send, __wrap_ompi_schedule_send;
__typeof__(ompi_receive_start) __real_ompi_receive_start, __wrap_ompi_receive_start;
__typeof__(ompi_receive_start_combining) __real_ompi_receive_start_combining,
    __wrap_ompi_receive_start_combining;

void __wrap_ompi_schedule_send(struct ompi_schedule *schedule, const struct ompi_team *team, int to,
                               void *base, size_t count, MPI_Datatype type)
{
    sent += ompi_buffer_bytes(ompi_buffer_of(base, count, type));
    __real_ompi_schedule_send(schedule, team, to, base, count, type);
}

void __wrap_ompi_receive_start(int vci, struct ompi_transfer *receive)
{
    received += ompi_buffer_bytes(receive->buffer);
    __real_ompi_receive_start(vci, receive);
}

void __wrap_ompi_receive_start_combining(int vci, struct ompi_transfer *receive, ompi_kernel *kernel,
                                         const void *operand)
{
    received += ompi_buffer_bytes(receive->buffer);
    __real_ompi_receive_start_combining(vci, receive, kernel, operand);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* The two halves of a value are the map x -> scale * x + shift. */
static unsigned apply(unsigned first, unsigned then)
{
    return ((first >> 16) * (then >> 16) << 16) | ((first * (then >> 16) + then) & 0xffff);
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((unsigned *)inout)[i] = apply(((unsigned *)in)[i], ((unsigned *)inout)[i]);
}

static unsigned operand(unsigned owner, unsigned index)
{
    return (2 * owner + 3) << 16 | ((owner * owner + index) & 0xffff);
}

/* Where the share of a rank begins. */
static int start_of(enum layout layout, int owner, int ranks, int total)
{
    if (layout == ONE_OWNER)
        return owner > ranks / 3 ? total : 0;
    return total / ranks * owner + (owner == ranks ? total % ranks : layout == RAGGED && owner % 3 ? 1 : 0);
}

static void check(struct place at, enum layout layout, int total, MPI_Op op, bool in_place)
{
    int *counts = calloc(at.local, sizeof *counts), first = start_of(layout, at.me, at.local, total);
    for (int i = 0; i < at.local; i++)
        counts[i] = start_of(layout, i + 1, at.local, total) - start_of(layout, i, at.local, total);
    unsigned *input = calloc(total, sizeof *input);
    unsigned *result = in_place ? input : calloc(counts[at.me] + 1, sizeof *result);
    for (int i = 0; i < total; i++)
        input[i] = operand(at.me, i);

    sent = received = 0;
    if (layout == EVEN && !at.inter)
        COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in_place ? MPI_IN_PLACE : input,
                   result, counts[0], MPI_UNSIGNED, op, at.comm);
    else
        COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, in_place ? MPI_IN_PLACE : input, result, counts,
                   MPI_UNSIGNED, op, at.comm);
    size_t limit = 2 * sizeof *input * (total + total % 2);
    CHECK(sent <= limit && received <= limit);
    CHECK(sent + received > 0 || size == 1 || at.local + at.inter == 1);

    for (int i = 0; i < counts[at.me]; i++) {
        unsigned expected = operand(0, first + i);
        for (int owner = 1; owner < at.peers; owner++)
            expected = op == MPI_SUM ? expected + operand(owner, first + i)
                                     : apply(expected, operand(owner, first + i));
        CHECK_EQ(result[i], expected);
    }
    if (!in_place)
        free(result);
    free(input);
    free(counts);
}

static void check_all(MPI_Comm comm)
{
    struct place at = place_in(comm);
    int ranks = at.inter ? size : at.local, turn = 0;
    const int shares[] = {1, 300, ranks <= 8 ? 5000 : 7};
    for (int i = 0; i < 3; i++) {
        for (enum layout layout = 0; layout < LAYOUTS; layout++) {
            for (int commutes = 0; commutes < 2; commutes++, turn++) {
                form = (turn + i) % FORMS;
                check(at, layout, shares[i] * ranks, commutes ? MPI_SUM : composition,
                      !at.inter && (turn / 2 + ranks) % 2);
            }
        }
    }
    check(at, ONE_OWNER, 1, composition, false);
}

/* With an argument, also on the first ranks of the job, for each smaller count. */
int main(int argc, char **argv)
{
    (void)argv;
    test_init();
    MPI_Op_create(compose, false, &composition);
    check_all(MPI_COMM_WORLD);
    for (int ranks = 1; argc > 1 && ranks < size; ranks++) {
        MPI_Comm part;
        MPI_Comm_split(MPI_COMM_WORLD, rank < ranks, 0, &part);
        check_all(part);
        MPI_Comm_free(&part);
    }
    MPI_Comm inter = uneven_intercomm();
    check_all(inter);
    MPI_Comm_free(&inter);
    MPI_Op_free(&composition);
    return test_finish();
}
