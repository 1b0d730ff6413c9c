/* Messages that a transport could not send yet, in order. */
#pragma once

#include "opal/transport/transport.h"

#include <sys/queue.h>

struct opal_parcel {
    STAILQ_ENTRY(opal_parcel) link;
    opal_am_tag tag;
    size_t bytes;
    size_t sent;
    const char *borrowed; /* if set, stands in for `data` */
    _Alignas(8) char data[];
};
STAILQ_HEAD(opal_backlog, opal_parcel);

/* Appends a parcel for the caller to fill. */
struct opal_parcel *opal_backlog_push(struct opal_endpoint *endpoint, struct opal_backlog *backlog,
                                      size_t bytes);
void opal_backlog_borrow(struct opal_endpoint *endpoint, struct opal_backlog *backlog, const void *data,
                         size_t bytes);
void opal_backlog_pop(struct opal_endpoint *endpoint, struct opal_backlog *backlog);
