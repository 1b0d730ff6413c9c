#include "ompi/p2p/takeover.h"

#include "ompi/p2p/protocol.h"
#include "opal/base/fatal.h"
#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/wait/progress.h"

#include <stdlib.h>
#include <sys/queue.h>

struct ompi_takeover {
    TAILQ_ENTRY(ompi_takeover) link;
    struct ompi_transfer *receive;
    uint64_t address, race;
    int send_id;
    uint32_t name;
    size_t arrived, arrived_at_look; /* fragments come in order */
    uint64_t stalled_since_ns;
};

static struct watch {
    _Alignas(128) TAILQ_HEAD(, ompi_takeover) takeovers;
    bool is_polled;
    uint32_t last_name;
} watches[OPAL_VCIS];

static _Atomic uint64_t *word_of(struct opal_endpoint *peer, bool we_send, int send_id)
{
    return peer->transport->shared_word
               ? peer->transport->shared_word(peer, we_send, OMPI_FIRST_RACE_WORD + (size_t)send_id)
               : NULL;
}

static bool win(_Atomic uint64_t *word, uint64_t race)
{
    return atomic_compare_exchange_strong(word, &(uint64_t){race - 1}, race);
}

uint64_t ompi_takeover_offer(const struct ompi_transfer *send)
{
    _Atomic uint64_t *word = word_of(send->endpoint, true, send->id);
    return word ? atomic_load(word) + 1 : 0;
}

bool ompi_takeover_has_happened(const struct ompi_transfer *send)
{
    return atomic_load(word_of(send->endpoint, true, send->id)) == send->race;
}

bool ompi_takeover_forestall(const struct ompi_transfer *send)
{
    return win(word_of(send->endpoint, true, send->id), send->race);
}

uint32_t ompi_takeover_name(const struct ompi_transfer *receive)
{
    return receive->takeover ? receive->takeover->name : 0;
}

static void drop(struct ompi_transfer *receive)
{
    TAILQ_REMOVE(&watches[receive->endpoint->vci].takeovers, receive->takeover, link);
    free(receive->takeover);
    receive->takeover = NULL;
}

void ompi_takeover_note_arrival(struct ompi_transfer *receive, size_t bytes)
{
    if (receive->takeover &&
        (receive->takeover->arrived += bytes) == OMPI_STATUS_BYTES(&receive->request.status))
        drop(receive);
}

/* If we lose, all of the fragments are in the ring. */
static bool try_to_take_over(struct ompi_takeover *watched)
{
    struct ompi_takeover takeover = *watched;
    if (!win(word_of(takeover.receive->endpoint, false, takeover.send_id), takeover.race))
        return false;
    drop(takeover.receive);
    ompi_rendezvous_take_over(takeover.receive, takeover.send_id, takeover.address, takeover.arrived);
    return true;
}

static bool has_stalled(struct ompi_takeover *takeover)
{
    size_t missing = OMPI_STATUS_BYTES(&takeover->receive->request.status) - takeover->arrived;
    uint64_t now = opal_now_ns();
    if (takeover->arrived == takeover->arrived_at_look) {
        if (now - takeover->stalled_since_ns <
            OPAL_TAKEOVER_PATIENCE_NS + missing / OPAL_TAKEOVER_BYTES_PER_NS)
            return false;
        if (!opal_proc_attending(opal_proc_of(takeover->receive->endpoint->process)))
            return true;
    }
    takeover->arrived_at_look = takeover->arrived;
    takeover->stalled_since_ns = now;
    return false;
}

static int poll_takeovers(int vci);
static bool may_sleep(int vci);
static struct opal_poller poller = {.poll = poll_takeovers, .may_sleep = may_sleep};

/* A poll looks no further than the first that needs no help, which then goes to the back. */
static int poll_takeovers(int vci)
{
    struct watch *watch = &watches[vci];
    struct ompi_takeover *first;
    int work = 0;
    while ((first = TAILQ_FIRST(&watch->takeovers)) && has_stalled(first) && try_to_take_over(first))
        work++;
    if (first) {
        TAILQ_REMOVE(&watch->takeovers, first, link);
        TAILQ_INSERT_TAIL(&watch->takeovers, first, link);
    } else {
        opal_poller_remove(&poller, vci);
        watch->is_polled = false;
    }
    return work;
}

/* Nothing would wake us if the sender left MPI meanwhile. */
static bool may_sleep(int vci)
{
    struct ompi_takeover *first = TAILQ_FIRST(&watches[vci].takeovers);
    if (first)
        try_to_take_over(first);
    return !first;
}

void ompi_takeover_prepare(struct ompi_transfer *receive, const struct ompi_offer *offer)
{
    int vci = receive->endpoint->vci;
    struct watch *watch = &watches[vci];
    if (!word_of(receive->endpoint, false, offer->send_id))
        return;
    if (!watch->is_polled) {
        TAILQ_INIT(&watch->takeovers);
        opal_poller_add(&poller, vci);
        watch->is_polled = true;
    }
    watch->last_name = watch->last_name + 1 ?: 1;
    receive->takeover = opal_malloc(sizeof *receive->takeover);
    *receive->takeover = (struct ompi_takeover){.receive = receive,
                                                .address = offer->address,
                                                .race = offer->race,
                                                .send_id = offer->send_id,
                                                .name = watch->last_name,
                                                .stalled_since_ns = receive->timed_from_ns};
    TAILQ_INSERT_TAIL(&watch->takeovers, receive->takeover, link);
}

void ompi_takeovers_close(int vci)
{
    opal_poller_remove(&poller, vci);
    for (struct ompi_takeover *each = TAILQ_FIRST(&watches[vci].takeovers), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
}
