/* Networks: transports that a library of their own drives, and that may have an RDMA card behind them.
 *
 * A job uses at most one. The parameters pml and osc ask for it by its name; otherwise it starts only in a
 * job that spans nodes, and only on ranks that have a card for it. Each is one folder here, and one entry in
 * the list in transport.c. Callers hold every lock unless an entry says otherwise. */
#pragma once

#include "opal/transport/rdma.h"

struct opal_network {
    const char *name;
    /* Writes what this rank publishes, and returns its length, which may be 0. If the network is `required`,
     * failure ends the job. In a build without the network, this and all that follows is null. */
    size_t (*init)(bool required, void *contact, size_t capacity);
    /* Once the contacts have been exchanged, on the ranks that have published one. */
    void (*start)(void);
    /* Collective over the job, whether or not this rank has started. */
    void (*finalize)(void);

    /* How many VCIs it is willing to serve. It still opens any that another rank has chosen. */
    int (*vcis)(void);
    /* It may be repeated, and a peer may already have tried to connect. */
    void (*open_vci)(int vci);
    /* The endpoint, which is made on first use and without waiting. It needs only that VCI's lock. */
    struct opal_endpoint *(*endpoint)(int vci, int process);

    /* Whether the process, which may be this one, and we both use a card. Any lock will do. */
    bool (*has_card_to)(int process);
    /* Keeps an idle connection over the card, whose loss ends the job. Both ends call it, for at most two
     * processes, before they open any endpoint. */
    void (*watch)(int process);
    /* What all its endpoints offer. */
    const struct opal_rdma *rdma;
};

/* The network that the job has tried to start, which is the same on every rank; or NULL. */
extern OPAL_HIDDEN const struct opal_network *opal_network;

static inline bool opal_has_card_to(int process)
{
    return opal_network && opal_network->has_card_to(process);
}

/* Whether this process uses a card, which then holds on to the pages that it has registered. */
bool opal_has_card(void);

/* Copies what the network's `init` wrote on a process into `room`, and returns where it begins there; or NULL
 * if that was nothing. */
const void *opal_network_contact(int process, char room[OPAL_MODEX_BYTES]);
