#include "opal/shmem/route.h"

#include "opal/base/fatal.h"
#include "opal/base/timed_choice.h"
#include "opal/pm/pm.h"
#include "opal/wait/mutex.h"

#include <stdlib.h>

#define SIZE_CLASSES 9
#define SMALLEST_CLASS_BITS 15
#define TRANSFERS_PER_TRIAL 128
/* A message's time by the ring includes a round trip and our own sending, and its data ends in a warmer
 * cache. */
#define MESSAGE_ALLOWANCE 1.4f

static struct opal_mutex mutex;
static struct opal_timed_choice (*histories)[OPAL_ROUTE_USERS][SIZE_CLASSES]; /* by local rank */

static struct opal_timed_choice *history_of(enum opal_route_user user, int peer, size_t bytes)
{
    if (!histories)
        histories = opal_calloc(opal_job.local_size, sizeof *histories);
    int size_class = 63 - __builtin_clzll(bytes >> SMALLEST_CLASS_BITS | 1);
    return &histories[opal_job.local_rank_of[peer]][user][OPAL_MIN(size_class, SIZE_CLASSES - 1)];
}

enum opal_route opal_route_choose(enum opal_route_user user, int peer, size_t bytes)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    float allowance = user == OPAL_ROUTING_MESSAGES ? MESSAGE_ALLOWANCE : 1;
    return opal_timed_choice_next(history_of(user, peer, bytes), allowance, TRANSFERS_PER_TRIAL);
}

void opal_route_record(enum opal_route_user user, int peer, size_t bytes, enum opal_route route,
                       uint64_t nanoseconds)
{
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    opal_timed_choice_record(history_of(user, peer, bytes), route, bytes, nanoseconds);
}

void opal_routes_finalize(void)
{
    free(histories);
}
