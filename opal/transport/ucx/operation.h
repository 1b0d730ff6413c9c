/* Every call that moves data through UCP is made in operation.c, so that the test mode can hold it back. */
#pragma once

#include "opal/transport/ucx/library.h"

/* NULL outside the test mode. It is one block from malloc. */
struct ucx_disorder *ucx_disorder_new(int vci);
/* Issues some of what the test mode holds back. */
int ucx_release_some(struct ucx_worker *worker);

/* Each adds one to the batch's count unless it completes at once. The last four are entries of ucx_rdma. */
void ucx_send(struct opal_endpoint *to, void *message, size_t bytes, struct opal_rdma_batch *batch);
void ucx_send_parts(struct opal_endpoint *to, ucp_dt_iov_t *parts, size_t count,
                    struct opal_rdma_batch *batch);
__typeof__(*ucx_rdma.put) ucx_put;
__typeof__(*ucx_rdma.get) ucx_get;
__typeof__(*ucx_rdma.atomic) ucx_atomic;
__typeof__(*ucx_rdma.flush) ucx_flush;
