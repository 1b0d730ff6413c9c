#include "ompi/p2p/queues.h"

#include "opal/base/fatal.h"

#include <stdlib.h>

#define LEAST_PLACES 64

static bool is_in_use(const struct ompi_queue *queue)
{
    return queue->first_receive || queue->first_message;
}

/* Empty queues go. Unless some were of communicators that have gone too, the table doubles, so that a rank
 * which keeps talking to many peers settles on one that holds them all. It is at most half full. */
void ompi_queues_make_room(struct ompi_queues *queues)
{
    enum { MOST_PLACES_FOR_EMPTY_QUEUES = 4096 };
    struct ompi_queue *old = queues->table;
    uint32_t old_places = old ? queues->mask + 1 : 0, in_use = 0;
    for (uint32_t i = 0; i < old_places; i++)
        in_use += is_in_use(&old[i]);
    uint32_t places =
        OPAL_MIN(queues->has_dead_queues ? old_places : 2 * old_places, MOST_PLACES_FOR_EMPTY_QUEUES);
    places = OPAL_MAX(places, LEAST_PLACES);
    while (places < 4 * in_use)
        places *= 2;
    *queues = (struct ompi_queues){opal_calloc(places, sizeof *old), places - 1, places / 2 - in_use, false};
    for (uint32_t i = 0; i < old_places; i++)
        if (is_in_use(&old[i]))
            *ompi_queues_place(queues, old[i].context, old[i].source) = old[i];
    free(old);
}
