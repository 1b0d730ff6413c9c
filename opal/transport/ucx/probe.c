/* The lifelines over RDMA: a write to a word of the neighbour's, which its card acknowledges whatever its
 * process is doing. UCX's own keep-alives prefer datagrams, which only a running process answers. */
#include "opal/base/fatal.h"
#include "opal/base/timing.h"
#include "opal/event/loop.h"
#include "opal/transport/ucx/library.h"

#include <string.h>

static struct probe {
    struct opal_rdma_place place;
    struct opal_rdma_batch batch;
} probes[OPAL_MOST_WATCHED];
static int probe_count;

void ucx_probe_publish(struct opal_network_contact *contact, size_t room)
{
    static uint64_t word;
    static struct opal_rdma_memory memory;
    if (!opal_rdma_register(&ucx_rdma, 0, &memory, &word, sizeof word) || memory.packed_bytes > room)
        opal_fatal("UCX cannot publish a key to this rank's memory; choose devices with UCX_NET_DEVICES");
    contact->probe_address = (uintptr_t)&word;
    memcpy(contact->address + contact->address_bytes, memory.packed_key, memory.packed_bytes);
    contact->key_bytes = memory.packed_bytes;
}

/* A write that fails reaches the endpoint's error handler. A flush would also wait for the datagrams. */
static void probe_all(struct opal_watch *watch)
{
    (void)watch;
    static const uint64_t zero;
    for (struct probe *probe = probes; probe < probes + probe_count; probe++)
        if (!probe->batch.pending)
            ucx_rdma.put(&probe->place, 0, &zero, sizeof zero, &probe->batch);
}

static struct opal_watch timer = {.ready = probe_all};

void ucx_probe_start(struct opal_endpoint *peer, const struct opal_network_contact *contact)
{
    if (!ucx.card_acknowledges || !contact->probe_address)
        return;
    void *key = ucx_rdma.unpack_key(peer, contact->address + contact->address_bytes);
    if (!key)
        opal_fatal("UCX cannot use the key that rank %d has published", peer->process);
    probes[probe_count++].place = (struct opal_rdma_place){peer, key, contact->probe_address};
    opal_loop_start(0);
    opal_watch_start(&timer, -1, OPAL_READABLE, OPAL_PROBE_PERIOD_S);
}

void ucx_probe_stop(void)
{
    opal_watch_stop(&timer);
}
