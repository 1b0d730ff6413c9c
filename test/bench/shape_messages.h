/* Shapes of messages and collectives between two ranks. The origin's layout is that of the send buffer, and
 * the target's that of the receive buffer. A count is what each rank sends to each other one. */
#pragma once

#include "shape_data.h"

struct traffic {
    const struct shape *shape;
    const struct typed *out, *in;
    char *source, *sink;
    MPI_Op op;
    int rank;
};

/* Returns whether this rank received anything. Where one rank sends, they take turns. */
static inline int communicate(const struct traffic *t, int sender)
{
    const MPI_Comm world = MPI_COMM_WORLD; // NOLINT(misc-misplaced-const)
    const struct typed *out = t->out, *in = t->in;
    int other = !t->rank, sends = t->rank == sender || t->shape->who == BOTH;
    int receives = t->rank != sender || t->shape->who == BOTH;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    switch (t->shape->call) {
    case SEND:
        if (sends)
            MPI_Send(t->source, out->count, out->type, other, 0, world);
        else
            MPI_Recv(t->sink, in->count, in->type, other, 0, world, MPI_STATUS_IGNORE);
        return receives;
    case ISEND:
        if (receives)
            MPI_Irecv(t->sink, in->count, in->type, other, 0, world, &requests[0]);
        if (sends)
            MPI_Isend(t->source, out->count, out->type, other, 0, world, &requests[1]);
        MPI_Waitall(2, requests, statuses); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
        return receives;
    case SENDRECV:
        MPI_Sendrecv(t->source, out->count, out->type, other, 0, t->sink, in->count, in->type, other, 0,
                     world, MPI_STATUS_IGNORE);
        return 1;
    case BCAST:
        MPI_Bcast(sends ? t->source : t->sink, (sends ? out : in)->count, (sends ? out : in)->type, sender,
                  world);
        return receives;
    case REDUCE:
        MPI_Reduce(t->source, t->sink, out->count, out->type, t->op, !sender, world);
        return receives;
    case ALLREDUCE:
        MPI_Allreduce(t->source, t->sink, out->count, out->type, t->op, world);
        return 1;
    case REDUCE_SCATTER:
        MPI_Reduce_scatter(t->source, t->sink, (int[]){out->count, out->count}, out->type, t->op, world);
        return 1;
    case ALLGATHER:
        MPI_Allgather(t->source, out->count, out->type, t->sink, in->count, in->type, world);
        return 1;
    case ALLTOALL:
        MPI_Alltoall(t->source, out->count, out->type, t->sink, in->count, in->type, world);
        return 1;
    default:
        MPI_Barrier(world);
        return 0;
    }
}

static inline void repeat_messages(const struct traffic *t, long iterations)
{
    static int sender;
    enum call call = t->shape->call;
    long second = (long)t->shape->count * extents[t->shape->type];
    int fresh = t->shape->traits & FRESH, all_send = t->shape->who == BOTH || call == REDUCE;
    for (long i = 0; i < iterations; i++, sender = !sender) {
        if (fresh && (all_send || t->rank == sender))
            write_data(t->source, t->out);
        if (fresh && (call == REDUCE_SCATTER || call == ALLTOALL))
            write_data(t->source + second, t->out);
        if (communicate(t, sender) && fresh)
            read_data(t->sink, t->in);
        if (fresh && (call == ALLGATHER || call == ALLTOALL))
            read_data(t->sink + second, t->in);
    }
}
