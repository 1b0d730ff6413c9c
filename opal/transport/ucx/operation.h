/* Every call that moves data through UCP is made in operation.c, so that the test mode can hold it back. */
#pragma once

#include "opal/transport/ucx/library.h"

/* Set by the parameter ucx_disorder. */
extern OPAL_HIDDEN bool ucx_disordered;

void ucx_operations_init(void);
/* Adds one to the batch's count unless the operation completes at once. */
void ucx_send(struct opal_endpoint *to, void *message, size_t bytes, struct opal_ucx_batch *batch);
/* Issues some of what the test mode holds back. */
int ucx_release_some(void);
