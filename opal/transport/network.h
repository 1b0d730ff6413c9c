/* Networks: transports that a library of their own drives, and that may have an RDMA card behind them.
 *
 * A rank uses at most one. The parameters pml and osc ask for it by its name; otherwise it starts only in a
 * job that spans nodes, and only on ranks that have a card for it. Each is one folder here, and one entry in
 * the list in network.c. Callers hold every lock unless an entry says otherwise. */
#pragma once

#include "opal/transport/rdma.h"

/* What a rank publishes. */
struct opal_network_contact {
    uint64_t probe_address; /* of a word that neighbours may probe; the key to it follows `address` */
    uint32_t protocol;      /* two ranks can talk if theirs are equal */
    uint16_t address_bytes; /* of VCI 0; 0 unless the network has started */
    uint16_t key_bytes;
    bool has_card, has_unusable_card;
    char address[];
} __attribute__((packed));

struct opal_network {
    const char *name;
    /* Fills a contact of zeroes, with room for `capacity` bytes behind it. Returns NULL, or why a card goes
     * unused. If the network is `required` it starts or ends the job, and otherwise it starts only for a
     * card. In a build without the network, this and all that follows is null. */
    const char *(*init)(bool required, struct opal_network_contact *contact, size_t capacity);
    /* Once the contacts have been exchanged, on the ranks where it has started. */
    void (*start)(void);
    /* Collective over the job, whichever network a rank has and whether or not that has started. */
    void (*finalize)(void);

    /* How many VCIs it is willing to serve. It still opens any that another rank has chosen. */
    int (*vcis)(void);
    /* It may be repeated, and a peer may already have tried to connect. */
    void (*open_vci)(int vci);
    /* The endpoint, which is made on first use and without waiting. It needs only that VCI's lock. */
    struct opal_endpoint *(*endpoint)(int vci, int process);

    /* Has the loss of a process on another node end the job, if the network reaches it. Both ends call it,
     * for at most OPAL_MOST_WATCHED processes, before they open any endpoint. */
    void (*watch)(int process);
    /* What all its endpoints offer. */
    const struct opal_rdma *rdma;
};

#define OPAL_MOST_WATCHED 2

/* The network that this rank has started, or else the last that it has tried. It is NULL on every rank or on
 * none. */
extern OPAL_HIDDEN const struct opal_network *opal_network;

/* Whether the process, which may be this one, and we both use a card, and the same network. Any lock will do.
 */
bool opal_has_card_to(int process);
/* Whether this process uses a card, which then holds on to the pages that it has registered. */
bool opal_has_card(void);

/* Copies a process's contact into `room`. NULL unless it has started the network that we have. */
const struct opal_network_contact *opal_network_contact(int process, char room[OPAL_MODEX_BYTES]);
/* The same for a process that we must reach; if we cannot, the job ends. */
const struct opal_network_contact *opal_network_contact_or_fail(int process, char room[OPAL_MODEX_BYTES]);

/* For transport.c, in this order. The first returns whether the network is to carry every message, and the
 * second how much of the contact to publish. It lies `offset` bytes into each rank's modex data. */
bool opal_network_choose(void);
size_t opal_network_init(struct opal_network_contact *contact, size_t offset);
void opal_network_start(void);
/* Whether the parameters let the card carry messages. */
bool opal_network_may_carry_messages(void);
