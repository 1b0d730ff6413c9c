#include "opal/shmem/route.h"

#include "opal/base/fatal.h"
#include "opal/pm/pm.h"

#include <stdlib.h>

#define SIZE_CLASSES 6
#define SMALLEST_CLASS_BITS 15
/* The first transfer by a route pays for page faults and cold caches, so a trial is two. */
#define TRIAL_TRANSFERS 2
#define TRANSFERS_PER_TRIAL 128
/* A message's time by the ring includes a round trip and our own sending, and its data ends in a warmer
 * cache. */
#define MESSAGE_ALLOWANCE 1.4f

static struct history {
    float cost[2]; /* nanoseconds a byte, by route; 0 until measured */
    unsigned transfers;
} (*histories)[OPAL_ROUTE_USERS][SIZE_CLASSES]; /* by seat */

static struct history *history_of(enum opal_route_user user, int peer, size_t bytes)
{
    if (!histories)
        histories = opal_calloc(opal_job.local_size, sizeof *histories);
    int size_class = 63 - __builtin_clzll(bytes >> SMALLEST_CLASS_BITS | 1);
    return &histories[opal_job.local_rank_of[peer]][user][OPAL_MIN(size_class, SIZE_CLASSES - 1)];
}

enum opal_route opal_route_choose(enum opal_route_user user, int peer, size_t bytes)
{
    struct history *history = history_of(user, peer, bytes);
    unsigned transfer = history->transfers++;
    if (transfer < 2 * TRIAL_TRANSFERS)
        return transfer < TRIAL_TRANSFERS ? OPAL_ROUTE_ATTACH : OPAL_ROUTE_RING;
    float allowance = user == OPAL_ROUTING_MESSAGES ? MESSAGE_ALLOWANCE : 1;
    bool ring_is_faster = history->cost[OPAL_ROUTE_RING] < allowance * history->cost[OPAL_ROUTE_ATTACH];
    unsigned period = transfer < TRANSFERS_PER_TRIAL ? TRANSFERS_PER_TRIAL / 8 : TRANSFERS_PER_TRIAL;
    bool trial = transfer % period < TRIAL_TRANSFERS;
    return ring_is_faster != trial ? OPAL_ROUTE_RING : OPAL_ROUTE_ATTACH;
}

void opal_route_record(enum opal_route_user user, int peer, size_t bytes, enum opal_route route,
                       uint64_t nanoseconds)
{
    float *cost = &history_of(user, peer, bytes)->cost[route], seen = (float)nanoseconds / (float)bytes;
    /* One slow transfer may only have been interrupted. */
    *cost = *cost > 0 ? OPAL_MIN(seen, 1.25f * *cost) : seen;
}

void opal_routes_finalize(void)
{
    free(histories);
}
