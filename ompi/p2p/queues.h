/* The matching queues of one VCI: for each context and source, the receives that have been posted and the
 * messages that came first, each in order.
 *
 * Receives from any source have the queue of source MPI_ANY_SOURCE, and sequence numbers say whether one of
 * them is older than a source's own. That queue's messages are all of the context's, in the order of arrival.
 */
#pragma once

#include "ompi/p2p/transfer.h"

struct ompi_queue {
    uint64_t context;
    int32_t source;
    bool is_taken; /* this place in the table is */
    struct ompi_transfer *first_receive, *last_receive;
    MPI_Message first_message, last_message;
};

/* A hash table with linear probing. A queue stays when it runs empty, until the table needs room. */
struct ompi_queues {
    struct ompi_queue *table;
    uint32_t mask, room;
    bool has_dead_queues;
};

/* Makes room for two more, which may move them all. */
void ompi_queues_make_room(struct ompi_queues *queues);

/* The queue, or the free place where it would go. */
OPAL_INLINE struct ompi_queue *ompi_queues_place(const struct ompi_queues *queues, uint64_t context,
                                                 int source)
{
    uint32_t index = (uint32_t)((context + ((uint64_t)source << 20)) * UINT64_C(0x9e3779b97f4a7c15) >> 36);
    for (;; index++) {
        struct ompi_queue *queue = &queues->table[index & queues->mask];
        if (OPAL_LIKELY(queue->context == context && queue->source == source) || !queue->is_taken)
            return queue;
    }
}

/* Before something is added to what ompi_queues_place returned. */
OPAL_INLINE void ompi_queues_take(struct ompi_queues *queues, struct ompi_queue *queue, uint64_t context,
                                  int source)
{
    if (OPAL_UNLIKELY(!queue->is_taken)) {
        *queue = (struct ompi_queue){context, source, .is_taken = true};
        queues->room--;
    }
}

/* After that, once no pointer to a queue is held. */
OPAL_INLINE void ompi_queues_keep_room(struct ompi_queues *queues)
{
    if (OPAL_UNLIKELY(queues->room < 2))
        ompi_queues_make_room(queues);
}
