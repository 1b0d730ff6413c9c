/* Every call that moves data through UCP, in one form, so that the test mode can hold any of them back. */
#pragma once

#include "opal/transport/ucx/library.h"

enum ucx_verb { UCX_SEND, UCX_PUT, UCX_GET, UCX_ATOMIC, UCX_FLUSH };

struct ucx_operation {
    enum ucx_verb verb;
    struct opal_ucx_place place;
    void *buffer;
    size_t bytes;
    struct opal_ucx_batch *batch;
    ucp_atomic_op_t atomic;
    void *result;
};

/* Set by the parameter ucx_disorder. */
extern OPAL_HIDDEN bool ucx_disordered;

void ucx_operations_init(void);
/* Adds one to the batch's count unless the operation completes at once. */
void ucx_submit(const struct ucx_operation *operation);
/* Issues some of what the test mode holds back. */
int ucx_release_some(void);
