/* Messages that a network has handed over before their turn. */
#include "opal/base/fatal.h"
#include "opal/transport/worker/worker.h"

#include <stdlib.h>
#include <string.h>

struct opal_held_message {
    struct opal_held_message *next;
    size_t bytes;
    struct opal_message_header header;
    char message[];
};

void opal_worker_hold(struct opal_worker *worker, struct opal_message_header header, const void *message,
                      size_t bytes)
{
    struct opal_held_message *copy = opal_malloc(sizeof *copy + bytes);
    *copy = (struct opal_held_message){.next = worker->held, .bytes = bytes, .header = header};
    memcpy(copy->message, message, bytes);
    worker->held = copy;
}

/* A message may carry a key, which is of use only with a connection. */
void opal_worker_deliver_early(struct opal_worker_endpoint *from)
{
    for (struct opal_held_message *copy;
         from->is_connected && (copy = from->early) && copy->header.sequence == from->delivered;) {
        from->early = copy->next;
        opal_worker_deliver(from, copy->header.tag, copy->message, copy->bytes);
        free(copy);
    }
}

int opal_worker_deliver_held(struct opal_worker *worker)
{
    int count = 0;
    for (struct opal_held_message *copy; (copy = worker->held); count++) {
        worker->held = copy->next;
        struct opal_worker_endpoint *from =
            (struct opal_worker_endpoint *)opal_network->endpoint(worker->vci, copy->header.rank);
        struct opal_held_message **link = &from->early;
        while (*link && (int32_t)((*link)->header.sequence - copy->header.sequence) < 0)
            link = &(*link)->next;
        copy->next = *link;
        *link = copy;
        opal_worker_deliver_early(from);
    }
    return count;
}

void opal_worker_drop_early(struct opal_worker_endpoint *from)
{
    for (struct opal_held_message *copy; (copy = from->early); free(copy))
        from->early = copy->next;
}
