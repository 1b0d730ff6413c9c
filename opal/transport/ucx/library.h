/* libucp, loaded on demand, and the state that the transport's files share.
 *
 * Each VCI has a worker, with a UCP context and a helper thread of its own, so an operation takes no lock of
 * ours or of UCX's that another VCI takes. Only what UCP's headers promise is assumed. */
#pragma once

#include "opal/transport/ucx/ucx.h"
#include "opal/transport/worker/worker.h"

#include <ucp/api/ucp.h>

// clang-format off
#define UCX_FUNCTIONS(X) \
    X(ucp_config_read) X(ucp_config_release) X(ucp_init_version) X(ucp_cleanup) X(ucp_context_print_info) \
    X(ucp_config_print) X(ucp_config_modify) \
    X(ucp_worker_create) X(ucp_worker_destroy) X(ucp_worker_get_address) X(ucp_worker_release_address) \
    X(ucp_worker_progress) X(ucp_worker_get_efd) X(ucp_worker_arm) X(ucp_worker_set_am_recv_handler) \
    X(ucp_ep_create) X(ucp_ep_close_nbx) X(ucp_ep_flush_nbx) X(ucp_ep_rkey_unpack) X(ucp_rkey_destroy) \
    X(ucp_mem_map) X(ucp_mem_unmap) X(ucp_mem_query) X(ucp_rkey_pack) X(ucp_rkey_buffer_release) \
    X(ucp_am_send_nbx) X(ucp_put_nbx) X(ucp_get_nbx) X(ucp_atomic_op_nbx) \
    X(ucp_worker_flush_nbx) X(ucp_request_free) X(ucs_status_string)
// clang-format on

/* It changes only under every lock. */
struct ucx_library {
#define UCX_POINTER(name) __typeof__(name) *name;
    UCX_FUNCTIONS(UCX_POINTER)
#undef UCX_POINTER
    bool has_card, has_shared_memory, raises_no_events;
    bool card_acknowledges; /* UCP will choose connections that the peer's card serves by itself */
    bool is_disordered;     /* the test mode of operation.c, which the parameter ucx_disorder sets */
};
extern OPAL_HIDDEN struct ucx_library ucx;

#define UCX_AM_ID 1
#define UCX_MAX_MESSAGE ((64 << 10) + 128)

struct ucx_worker {
    struct opal_worker base;
    ucp_worker_h handle;
    ucp_context_h context;
    void *keys;                    /* a tree of those that we have unpacked */
    struct ucx_disorder *disorder; /* what the test mode holds back */
    struct ucx_packet *reserved, *spare;
    char *aligned; /* room for a message that UCP has left misaligned */
};

struct ucx_endpoint {
    union {
        struct opal_endpoint base;
        struct opal_worker_endpoint common;
    };
    ucp_ep_h ep; /* NULL until we know the address of the peer's worker */
    struct ucx_worker *worker;
    size_t bytes_in_flight, borrowed_bytes;
    bool uses_card;
    bool flushes_at_once;      /* as its last flush did */
    struct ucx_packet *unsent; /* those that wait for the address, the latest first */
};

OPAL_INLINE struct ucx_worker *ucx_worker_of(int vci)
{
    return (struct ucx_worker *)opal_workers[vci];
}

/* Ends the job unless `status` is success. */
void ucx_insist(ucs_status_t status, const char *doing);

/* context.c */

bool ucx_sees_a_card(void);
/* Returns NULL, or why the node's card goes unused. Unless UCX is `required`, there is then no context; if it
 * is, and cannot start, the job ends. */
const char *ucx_open_first_context(bool required, ucp_context_h *context);
/* With the same settings. */
ucp_context_h ucx_open_another_context(void);

/* worker.c */

/* The worker takes over the context, unless this fails. */
ucs_status_t ucx_worker_create(int vci, ucp_context_h context);
/* After its handle has been destroyed, and registered memory released. */
void ucx_worker_destroy(struct ucx_worker *worker);

/* endpoint.c */

struct opal_endpoint *ucx_endpoint_of(int vci, int process);
void ucx_connect(struct opal_worker_endpoint *common, const void *address);
void ucx_watch(int process);
void ucx_close_endpoints(struct ucx_worker *worker);

/* messages.c */

extern OPAL_HIDDEN const struct opal_transport ucx_over_tcp, ucx_over_segments;

void ucx_messages_init(struct ucx_worker *worker);
/* Sends what has waited for the endpoint's connection. */
void ucx_resume_messages(struct ucx_endpoint *endpoint);
void ucx_messages_finalize(struct ucx_worker *worker);

/* memory.c */

extern OPAL_HIDDEN const struct opal_rdma ucx_rdma;

/* Releases what windows that were never freed still hold. */
void ucx_destroy_all_keys(struct ucx_worker *worker);

/* probe.c */

/* Adds to our contact, which has `room` behind its address. */
void ucx_probe_publish(struct opal_network_contact *contact, size_t room);
void ucx_probe_start(struct opal_endpoint *peer, const struct opal_network_contact *contact);
/* After the event loop has stopped. */
void ucx_probe_stop(void);
