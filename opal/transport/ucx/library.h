/* libucp, loaded on demand, and the state that the transport's files share. */
#pragma once

#include "opal/transport/ucx/ucx.h"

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

struct ucx_library {
#define UCX_POINTER(name) __typeof__(name) *name;
    UCX_FUNCTIONS(UCX_POINTER)
#undef UCX_POINTER
    ucp_context_h context;
    ucp_worker_h worker;
    size_t pending;         /* operations of any kind that are not complete locally */
    struct ucx_early *held; /* messages that could not be delivered as they came */
    bool has_rdma, has_shared_memory, raises_no_events, closing;
    bool card_acknowledges; /* UCP will choose connections that the peer's card serves by itself */
};
extern OPAL_HIDDEN struct ucx_library ucx;

#define UCX_AM_ID 1
#define UCX_MOST_WATCHED 2

struct ucx_endpoint {
    struct opal_endpoint base;
    ucp_ep_h ep;
    uint32_t sent, delivered; /* sequence numbers */
    size_t bytes_in_flight;
    bool flushes_at_once;    /* as its last flush did */
    struct ucx_early *early; /* messages that passed an earlier one, in order */
};

/* What we publish after the TCP contact. */
struct ucx_contact {
    uint16_t has_rdma, has_unusable_card;
    uint32_t address_bytes; /* 0 if the rank has no worker */
    uint64_t probe_address; /* unless 0, a packed key to it follows `address` */
    char address[];
} __attribute__((packed));

/* Ends the job unless `status` is success. */
void ucx_insist(ucs_status_t status, const char *doing);

/* A helper that sleeps on the worker's descriptor must hear of work that will not wake it. */
void ucx_note_pending(void);

/* context.c. The first returns NULL, or why the node's card goes unused. Unless UCX is `required`, there is
 * then no context; if it is, and cannot start, the job ends. */
const char *ucx_start_context(bool required);
void ucx_close_context(void);

/* messages.c. The first returns NULL if the rank has not tried to start UCX. */
const struct ucx_contact *ucx_contact_of(int rank);
void ucx_messages_init(void);
int ucx_deliver_held_messages(void);
void ucx_close_endpoints(void);
void ucx_messages_finalize(void);

/* probe.c. The first adds to our contact, and returns the bytes that it has appended. */
size_t ucx_probe_publish(struct ucx_contact *contact, size_t room);
void ucx_probe_start(struct opal_endpoint *peer, const struct ucx_contact *contact);
/* After the event loop has stopped. */
void ucx_probe_stop(void);

/* memory.c: releases what windows that were never freed still hold. */
void ucx_destroy_all_keys(void);
void ucx_deregister_all(void);
