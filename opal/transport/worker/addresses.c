/* The addresses of the workers after the first, which two processes exchange when they first talk on a VCI.
 *
 * Whoever opens an endpoint sends its own address, over VCI 0. Whoever receives one opens its endpoint too,
 * and so answers, unless it had done that before. A thread holds only one of the two VCIs' locks, so an
 * address passes between them through a queue, where it also waits for a VCI that is not open yet. The
 * helper threads read the queues, so none of this needs the application. */
#include "opal/base/fatal.h"
#include "opal/transport/worker/worker.h"

#include <stdlib.h>
#include <string.h>

/* In VCI 0's queue it is our address on its way to the process; in another's, the process's address. */
struct opal_introduction {
    struct opal_introduction *next;
    int process;
    bool is_counted; /* as a message in transit, so that nobody takes the job for hung */
    size_t bytes;
    uint64_t vci;
    char address[];
};

struct opal_address_queue opal_address_queues[OPAL_VCIS];

static void post(int from_vci, int to_vci, int process, const void *address, size_t bytes)
{
    struct opal_worker *reader = opal_workers[to_vci];
    struct opal_introduction *introduction = opal_malloc(sizeof *introduction + bytes);
    *introduction = (struct opal_introduction){
        .process = process, .is_counted = reader != NULL, .bytes = bytes, .vci = from_vci ?: to_vci};
    memcpy(introduction->address, address, bytes);
    if (reader)
        opal_count_network_send(from_vci);
    while (
        !atomic_compare_exchange_weak(&opal_address_queues[to_vci].latest, &introduction->next, introduction))
        ;
    if (reader)
        opal_worker_wake(reader);
}

void opal_worker_connect(struct opal_worker_endpoint *endpoint, const struct opal_network_contact *contact)
{
    struct opal_worker *worker = opal_workers[endpoint->base.vci];
    if (worker->vci == 0) {
        worker->class->connect(endpoint, contact->address);
        return;
    }
    char address[OPAL_MODEX_BYTES];
    size_t bytes = worker->class->get_address(worker, address, sizeof address);
    post(worker->vci, 0, endpoint->base.process, address, bytes);
}

static bool on_address(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const uint64_t *vci = message;
    if (bytes <= sizeof *vci || from->vci != 0 || *vci == 0 || *vci >= OPAL_VCIS)
        return false;
    post(0, (int)*vci, from->process, vci + 1, bytes - sizeof *vci);
    return true;
}

static void pass_on(struct opal_worker *worker, const struct opal_introduction *introduction)
{
    struct opal_endpoint *peer = opal_network->endpoint(worker->vci, introduction->process);
    struct opal_worker_endpoint *endpoint = (struct opal_worker_endpoint *)peer;
    if (worker->vci == 0) {
        opal_am_send(peer, OPAL_AM_VCI_ADDRESS, &introduction->vci, sizeof introduction->vci,
                     introduction->address, introduction->bytes);
    } else if (!endpoint->is_connected) {
        worker->class->connect(endpoint, introduction->address);
        opal_worker_deliver_early(endpoint);
    }
}

int opal_worker_take_addresses(struct opal_worker *worker)
{
    int count = 0;
    struct opal_introduction *introduction = atomic_exchange(&opal_address_queues[worker->vci].latest, NULL),
                             *next;
    for (; introduction; introduction = next, count++) {
        if (!opal_workers_are_closing)
            pass_on(worker, introduction);
        if (introduction->is_counted)
            opal_count_network_receive(worker->vci);
        next = introduction->next;
        free(introduction);
    }
    return count;
}

void opal_addresses_init(void)
{
    opal_am_register(OPAL_AM_VCI_ADDRESS, on_address, OPAL_AM_IS_REQUEST);
}

void opal_addresses_finalize(void)
{
    for (struct opal_address_queue *queue = opal_address_queues; queue < opal_address_queues + OPAL_VCIS;
         queue++)
        for (struct opal_introduction *left; (left = queue->latest); free(left))
            queue->latest = left->next;
}
