/* Noticing a lost neighbour: now and then a rank writes to a word of its memory.
 *
 * A card fails such a write when the link is cut, but some providers retry for ever, and some need the
 * neighbour's process to answer, which may be stopped under a debugger. So after a long silence we ask that
 * process over our own TCP. If its node is gone, the TCP transport ends the job. If it is stopped, it does
 * not answer, and we wait. If it keeps answering while nothing completes at either end, the fabric has
 * failed. */
#include "opal/base/timing.h"
#include "opal/event/loop.h"
#include "opal/transport/ofi/library.h"
#include "opal/transport/tcp/liveness.h"

#include <string.h>

/* The first may come from a process that has only just been continued. */
#define FEWEST_ANSWERS 2

static struct probe {
    int process;
    struct ofi_key key;
    uint64_t address;
    struct opal_rdma_batch batch;
    uint64_t our_completions, its_completions;
    int silent_s, answers;
    bool is_asking;
} probes[OPAL_MOST_WATCHED];
static int probe_count;

/* An empty message is the question, and the count of completions the answer. */
static bool on_message(struct opal_endpoint *from, const void *message, size_t bytes)
{
    struct probe *probe = probes;
    while (probe < probes + probe_count && probe->process != from->process)
        probe++;
    if (bytes == 0 && opal_transport_tcp_to(from->process)) {
        const struct ofi_endpoint *peer = (struct ofi_endpoint *)ofi_endpoint_of(0, from->process);
        opal_am_send(from, OPAL_AM_PROBE, &peer->completions, sizeof peer->completions, NULL, 0);
    } else if (bytes == sizeof(uint64_t) && probe < probes + probe_count) {
        uint64_t completions = *(const uint64_t *)message;
        probe->answers = completions == probe->its_completions ? probe->answers + 1 : 0;
        probe->its_completions = completions;
        probe->is_asking = false;
    }
    return bytes == 0 || bytes == sizeof(uint64_t);
}

void ofi_probe_publish(struct opal_network_contact *contact, size_t room)
{
    static uint64_t word;
    static struct opal_rdma_memory memory;
    if (!opal_rdma_register(&ofi_rdma, 0, &memory, &word, sizeof word) || memory.packed_bytes > room)
        opal_fatal("libfabric's %s provider cannot register any memory; see `ulimit -l`",
                   ofi.info->fabric_attr->prov_name);
    contact->probe_address = (uintptr_t)&word;
    contact->key_bytes = memory.packed_bytes;
    memcpy(contact->address + contact->address_bytes, memory.packed_key, memory.packed_bytes);
    opal_am_register(OPAL_AM_PROBE, on_message, OPAL_AM_IS_REQUEST);
}

static void ask_over_tcp(struct probe *probe)
{
    if (probe->answers >= FEWEST_ANSWERS && probe->answers * OPAL_PROBE_PERIOD_S >= tcp_timeout_s())
        opal_fatal(
            "lost the connection to rank %d: it answers over TCP, but for %d s has not over libfabric's %s "
            "provider on %s",
            probe->process, probe->silent_s, ofi.info->fabric_attr->prov_name, ofi.info->domain_attr->name);
    struct opal_endpoint *over_tcp = probe->is_asking ? NULL : opal_transport_tcp_to(probe->process);
    if (over_tcp)
        opal_am_send(over_tcp, OPAL_AM_PROBE, NULL, 0, NULL, 0);
    probe->is_asking = true;
}

static void advance(struct probe *probe)
{
    struct ofi_endpoint *peer = (struct ofi_endpoint *)ofi_endpoint_of(0, probe->process);
    if (!probe->batch.pending || peer->completions != probe->our_completions)
        probe->silent_s = probe->answers = 0;
    else
        probe->silent_s += OPAL_PROBE_PERIOD_S;
    probe->our_completions = peer->completions;
    if (!probe->batch.pending) {
        static const uint64_t zero;
        ofi_put(&(struct opal_rdma_place){&peer->base, &probe->key, probe->address}, 0, &zero, sizeof zero,
                &probe->batch);
        ofi_flush(&peer->base, &probe->batch);
    } else if (tcp_timeout_s() && probe->silent_s >= tcp_timeout_s()) {
        ask_over_tcp(probe);
    }
}

static void probe_all(struct opal_watch *watch)
{
    (void)watch;
    for (int i = 0; i < probe_count; i++)
        advance(&probes[i]);
}

static struct opal_watch timer = {.ready = probe_all};

void ofi_watch(int process)
{
    char room[OPAL_MODEX_BYTES];
    const struct opal_network_contact *contact = opal_network_contact(process, room);
    if (!contact)
        return;
    OPAL_ASSERT(probe_count < OPAL_MOST_WATCHED);
    struct probe *probe = &probes[probe_count++];
    *probe = (struct probe){.process = process, .address = contact->probe_address};
    memcpy(&probe->key, contact->address + contact->address_bytes, sizeof probe->key);
    opal_loop_start(0);
    opal_watch_start(&timer, -1, OPAL_READABLE, OPAL_PROBE_PERIOD_S);
}

void ofi_probe_stop(void)
{
    opal_watch_stop(&timer);
}
