#include "ompi/p2p/route.h"

#include "opal/base/fatal.h"
#include "opal/pm/pm.h"

#include <stdlib.h>

#define SIZE_CLASSES 6
#define SMALLEST_CLASS_BITS 15
/* The first transfer by a route pays for page faults and cold caches, so a trial is two. */
#define TRIAL_TRANSFERS 2
#define TRANSFERS_PER_TRIAL 128
/* A stream's time includes a round trip and our own sending, and it leaves the data in a warmer cache. */
#define STREAM_ALLOWANCE 1.4f

static struct history {
    float cost[2]; /* nanoseconds a byte, by route; 0 until measured */
    unsigned transfers;
} (*histories)[SIZE_CLASSES]; /* by seat */

static struct history *history_of(int sender, size_t bytes)
{
    if (!histories)
        histories = opal_calloc(opal_job.local_size, sizeof *histories);
    int size_class = 63 - __builtin_clzll(bytes >> SMALLEST_CLASS_BITS | 1);
    return &histories[opal_job.local_rank_of[sender]][OPAL_MIN(size_class, SIZE_CLASSES - 1)];
}

enum ompi_route ompi_route_choose(int sender, size_t bytes)
{
    struct history *history = history_of(sender, bytes);
    unsigned transfer = history->transfers++;
    if (transfer < 2 * TRIAL_TRANSFERS)
        return transfer < TRIAL_TRANSFERS ? OMPI_ROUTE_ATTACH : OMPI_ROUTE_STREAM;
    bool stream_is_faster =
        history->cost[OMPI_ROUTE_STREAM] < STREAM_ALLOWANCE * history->cost[OMPI_ROUTE_ATTACH];
    unsigned period = transfer < TRANSFERS_PER_TRIAL ? TRANSFERS_PER_TRIAL / 8 : TRANSFERS_PER_TRIAL;
    bool trial = transfer % period < TRIAL_TRANSFERS;
    return stream_is_faster != trial ? OMPI_ROUTE_STREAM : OMPI_ROUTE_ATTACH;
}

void ompi_route_record(int sender, size_t bytes, enum ompi_route route, uint64_t nanoseconds)
{
    float *cost = &history_of(sender, bytes)->cost[route], seen = (float)nanoseconds / (float)bytes;
    /* One slow transfer may only have been interrupted. */
    *cost = *cost > 0 ? OPAL_MIN(seen, 1.25f * *cost) : seen;
}

void ompi_routes_finalize(void)
{
    free(histories);
}
