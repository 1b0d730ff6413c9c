/* The addresses of the workers after the first, which two processes exchange when they first talk on a VCI.
 *
 * Whoever opens an endpoint sends its own address, over VCI 0. Whoever receives one opens its endpoint too,
 * and so answers, unless it had done that before. A thread holds only one of the two VCIs' locks, so an
 * address passes between them through a mailbox, where it also waits for a VCI that is not open yet. The
 * helper threads read the mailboxes, so none of this needs the application. */
#include "opal/pm/pm.h"
#include "opal/transport/ucx/library.h"
#include "opal/wait/status_query.h"

#include <stdlib.h>
#include <string.h>

/* In VCI 0's mailbox it is our address on its way to the process; in another's, the process's address. */
struct ucx_introduction {
    struct ucx_introduction *next;
    int process;
    bool is_counted; /* as a message in transit, so that nobody takes the job for hung */
    size_t bytes;
    uint64_t vci;
    char address[];
};

struct ucx_mailbox ucx_mailboxes[OPAL_VCIS];

static void post(int from_vci, int to_vci, int process, const void *address, size_t bytes)
{
    struct ucx_worker *reader = ucx.workers[to_vci];
    struct ucx_introduction *introduction = opal_malloc(sizeof *introduction + bytes);
    *introduction = (struct ucx_introduction){
        .process = process, .is_counted = reader != NULL, .bytes = bytes, .vci = from_vci ?: to_vci};
    memcpy(introduction->address, address, bytes);
    if (reader)
        opal_count_network_send(from_vci);
    while (!atomic_compare_exchange_weak(&ucx_mailboxes[to_vci].latest, &introduction->next, introduction))
        ;
    if (reader)
        ucx_worker_wake(reader);
}

void ucx_introduce(const struct ucx_endpoint *endpoint)
{
    ucp_worker_h worker = endpoint->worker->handle;
    ucp_address_t *address;
    size_t bytes;
    ucx_insist(ucx.ucp_worker_get_address(worker, &address, &bytes), "find its own address");
    post(endpoint->base.vci, 0, endpoint->base.process, address, bytes);
    ucx.ucp_worker_release_address(worker, address);
}

static bool on_address(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const uint64_t *vci = message;
    if (bytes <= sizeof *vci || from->vci != 0 || *vci == 0 || *vci >= OPAL_VCIS)
        return false;
    post(0, (int)*vci, from->process, vci + 1, bytes - sizeof *vci);
    return true;
}

static void pass_on(struct ucx_worker *worker, const struct ucx_introduction *introduction)
{
    struct opal_endpoint *peer = ucx_endpoint_of(worker->vci, introduction->process);
    struct ucx_endpoint *endpoint = (struct ucx_endpoint *)peer;
    if (worker->vci == 0) {
        opal_am_send(peer, OPAL_AM_VCI_ADDRESS, &introduction->vci, sizeof introduction->vci,
                     introduction->address, introduction->bytes);
    } else if (!endpoint->ep) {
        ucx_connect(endpoint, introduction->address);
        ucx_resume_messages(endpoint);
    }
}

int ucx_read_mailbox(struct ucx_worker *worker)
{
    int count = 0;
    struct ucx_introduction *introduction = atomic_exchange(&ucx_mailboxes[worker->vci].latest, NULL), *next;
    for (; introduction; introduction = next, count++) {
        if (!ucx.closing)
            pass_on(worker, introduction);
        if (introduction->is_counted)
            opal_count_network_receive(worker->vci);
        next = introduction->next;
        free(introduction);
    }
    return count;
}

void ucx_addresses_init(void)
{
    opal_am_register(OPAL_AM_VCI_ADDRESS, on_address, OPAL_AM_IS_REQUEST);
}

void ucx_addresses_finalize(void)
{
    for (struct ucx_mailbox *mailbox = ucx_mailboxes; mailbox < ucx_mailboxes + OPAL_VCIS; mailbox++)
        for (struct ucx_introduction *left; (left = mailbox->latest); free(left))
            mailbox->latest = left->next;
}
