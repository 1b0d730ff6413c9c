/* libfabric, and the state that the transport's files share.
 *
 * Each VCI has a worker with a fabric, a domain and a libfabric endpoint of its own. One path serves every
 * provider, so it keeps the strictest rules that any has: it assumes no order between operations or their
 * completions, polls even as a target, lends a context and the descriptions with each operation, and queues
 * whatever meets -FI_EAGAIN. Only the rules of registration are looked up. */
#pragma once

#include "opal/base/fatal.h"
#include "opal/transport/ofi/ofi.h"
#include "opal/transport/worker/worker.h"

#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <sys/queue.h>

/* What fi_getinfo does not say of a provider. */
struct ofi_provider {
    const char *name;
    const char *sign;        /* if a path matches it, the node has a card that is made for this provider */
    bool is_software;        /* there is no card */
    bool card_serves_rma;    /* and not the target's CPU */
    bool is_on_one_node;     /* by a file in /dev/shm for each worker */
    bool pins_within_limit;  /* of `ulimit -l` */
    bool joins_all_cards;    /* any card of one node reaches any card of another */
    bool caches_own_buffers; /* it is quicker at registering local buffers than we would be */
    bool acknowledges_early; /* in spite of FI_DELIVERY_COMPLETE */
    size_t fragment_bytes, batch_bytes, rdma_runs_from; /* as in struct opal_transport */
};

/* It changes only under every lock. All other calls go through the tables of libfabric's objects. */
#define OFI_FUNCTIONS(X) X(fi_version) X(fi_getinfo) X(fi_dupinfo) X(fi_freeinfo) X(fi_fabric) X(fi_strerror)
struct ofi_library {
#define OFI_POINTER(name) __typeof__(name) *name;
    OFI_FUNCTIONS(OFI_POINTER)
#undef OFI_POINTER
    const struct ofi_provider *provider;
    struct fi_info *info;
    int mr_mode;
    size_t most_injected, longest_piece;
    struct opal_transport transport;
};
extern OPAL_HIDDEN struct ofi_library ofi;

#define OFI_MAX_MESSAGE ((64 << 10) + 128)
#define OFI_MAX_PACKET (sizeof(struct opal_message_header) + OFI_MAX_MESSAGE)
/* With our headers, a longer message waits for a handshake on Slingshot and beneath rxm. */
#define OFI_EAGER_BYTES ((16 << 10) - 256)
#define OFI_MOST_INJECTED 4096
#define OFI_BUFFER_SIZES 3

enum ofi_verb { OFI_SEND, OFI_PUT, OFI_GET, OFI_FLUSH, OFI_RECEIVE };

struct ofi_operation {
    struct fi_context2 context; /* the provider's, until the operation completes */
    enum ofi_verb verb;
    bool is_prepared;
    struct ofi_endpoint *peer;
    struct opal_rdma_batch *batch; /* NULL unless a caller waits for it */
    struct iovec local;
    struct fi_rma_iov remote;
    uint64_t remote_base; /* as in struct ofi_key */
    void *descriptor;
    unsigned times_seen_unanswered;

    /* What it holds; each may be NULL. */
    char *buffer; /* of the worker's */
    void *allocation;
    struct fid_mr *region;
    void *destination; /* of a get into `buffer` */

    STAILQ_ENTRY(ofi_operation) link;
    TAILQ_ENTRY(ofi_operation) rma_link; /* among the undelivered or the unanswered */
};
STAILQ_HEAD(ofi_operations, ofi_operation);
TAILQ_HEAD(ofi_transfers, ofi_operation);

/* One mapping, which is registered if the provider wants local buffers to be. */
struct ofi_buffers {
    char *start;
    size_t bytes;
    struct fid_mr *region;
    void *descriptor;
    char *ends[OFI_BUFFER_SIZES], *free[OFI_BUFFER_SIZES];
};

struct ofi_worker {
    struct opal_worker base;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;

    struct ofi_buffers buffers;
    struct ofi_operation *receives;
    struct ofi_operations unposted_receives;
    size_t unposted_count;
    bool refuses_receives;             /* which counts as pending */
    LIST_HEAD(, ofi_endpoint) blocked; /* as each of these does */
    struct ofi_operations spare;
    size_t spare_count;

    int unexplained_error; /* one that has named no peer */
    uint64_t failed_at_ns;
    uint64_t awake_until_ns; /* 0 once that has passed */
    unsigned polls_while_awake;
    uint64_t looked_at_gets_ns;

    struct ofi_operation *reserved; /* NULL if the message is in `injected` */
    _Alignas(OPAL_CACHE_LINE) char injected[OFI_MOST_INJECTED];
};

struct ofi_endpoint {
    union {
        struct opal_endpoint base;
        struct opal_worker_endpoint common;
    };
    struct ofi_worker *worker;
    fi_addr_t address;
    size_t bytes_in_flight;
    uint64_t completions;
    struct ofi_operations queued;     /* those that the provider has yet to take, in order */
    struct ofi_transfers undelivered; /* puts, and the flushes that wait for the puts before them */
    struct ofi_transfers unanswered;  /* gets */
    size_t rma_bytes_in_flight, unannounced_weight;
    uint64_t awake_until_ns; /* as we have asked */
    bool is_blocked;
    LIST_ENTRY(ofi_endpoint) blocked_link;
};

OPAL_INLINE struct ofi_worker *ofi_worker_of(int vci)
{
    return (struct ofi_worker *)opal_workers[vci];
}

/* load.c */

/* Returns NULL, or what went wrong. */
const char *ofi_load(void);
/* Puts back the signal handlers from before that. */
void ofi_restore_signals(void);

/* providers.c */

/* Whether the kernel shows a card that is made for libfabric. */
bool ofi_sees_a_card(void);
/* Chooses the provider and the card, and opens the first worker if there are any. Returns NULL, or what kept
 * it from a card or, if it is `required`, from starting. */
const char *ofi_open_first_worker(bool required);

/* cards.c */

/* Sorts a provider's offers, the best first. Returns how many of them can serve this job. */
size_t ofi_sort_offers(const struct ofi_provider *provider, struct fi_info **offers, size_t count);

/* worker.c */

/* Returns NULL, or what went wrong. */
const char *ofi_worker_open(int vci);
void ofi_worker_close(struct ofi_worker *worker);
struct opal_endpoint *ofi_endpoint_of(int vci, int process);
_Noreturn void ofi_lost(const struct ofi_endpoint *peer, int error);

/* buffers.c */

/* Returns the first of `receives` further buffers for whole packets, or NULL. */
char *ofi_buffers_open(struct ofi_buffers *buffers, size_t receives);
void ofi_buffers_close(struct ofi_buffers *buffers);
/* NULL if none of that size is free. */
char *ofi_buffer_take(struct ofi_buffers *buffers, size_t bytes);
void ofi_buffer_return(struct ofi_buffers *buffers, char *buffer);
#define OFI_LARGEST_BUFFER ((64 << 10) + 192)

/* operation.c */

/* All else in it is 0. */
struct ofi_operation *ofi_operation_new(struct ofi_endpoint *peer, enum ofi_verb verb);
/* Has the operation's data lie in one of the worker's buffers, if one is free and nothing is queued. */
bool ofi_operation_take_buffer(struct ofi_operation *operation, size_t bytes);
void ofi_submit(struct ofi_operation *operation);
/* Hands the provider what is queued, for as long as it takes more. Returns how much that was. */
int ofi_drain(struct ofi_endpoint *peer);
void ofi_complete(struct ofi_operation *operation);
void ofi_operations_finalize(struct ofi_worker *worker);
__typeof__(*opal_ofi_network.rdma->put) ofi_put;
__typeof__(*opal_ofi_network.rdma->get) ofi_get;
__typeof__(*opal_ofi_network.rdma->flush) ofi_flush;

/* messages.c */

void *ofi_reserve(struct opal_endpoint *to, size_t bytes);
void ofi_commit(struct opal_endpoint *to, opal_am_tag tag, size_t bytes);
void ofi_message_sent(const struct ofi_operation *send);
/* Delivers it, and adds the receive to the unposted ones. */
void ofi_message_arrived(struct ofi_worker *worker, struct ofi_operation *receive, size_t bytes);
void ofi_post_receives(struct ofi_worker *worker);

/* attention.c */

/* For each put or get, and each piece of one that completes before the rest. */
void ofi_keep_target_awake(struct ofi_endpoint *target, size_t issued_bytes);
opal_am_handler ofi_take_request_for_attention;
/* For a poll that has found nothing while `awake_until_ns` is set: whether it should count as work. */
bool ofi_may_have_served(struct ofi_worker *worker);
bool ofi_may_sleep(int vci);

/* memory.c */

extern OPAL_HIDDEN const struct opal_rdma ofi_rdma;

/* A remote key, packed or not. */
struct ofi_key {
    uint64_t key;
    uint64_t base; /* the address that the provider calls 0 */
};

/* Returns 0 or a negative error number. The region is bound and enabled where it has to be. */
int ofi_register(struct ofi_worker *worker, void *address, size_t bytes, uint64_t access,
                 struct fid_mr **region);

/* probe.c */

/* Adds to our contact, which has `room` behind its address. */
void ofi_probe_publish(struct opal_network_contact *contact, size_t room);
void ofi_watch(int process);
/* After the event loop has stopped. */
void ofi_probe_stop(void);

/* shm_files.c */

/* Removes the worker's file, once every rank that may need it has mapped it. For VCI 0 that is collective. */
void ofi_unlink_file(struct opal_worker *worker);
