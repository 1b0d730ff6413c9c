#include "opal/transport/backlog.h"

#include "opal/base/fatal.h"

#include <stdlib.h>

struct opal_parcel *opal_backlog_push(struct opal_endpoint *endpoint, struct opal_backlog *backlog,
                                      size_t bytes)
{
    struct opal_parcel *parcel = opal_malloc(sizeof *parcel + bytes);
    parcel->bytes = bytes;
    parcel->sent = 0;
    parcel->borrowed = NULL;
    STAILQ_INSERT_TAIL(backlog, parcel, link);
    endpoint->backlog_bytes += sizeof *parcel + bytes;
    return parcel;
}

void opal_backlog_borrow(struct opal_endpoint *endpoint, struct opal_backlog *backlog, const void *data,
                         size_t bytes)
{
    struct opal_parcel *parcel = opal_backlog_push(endpoint, backlog, 0);
    parcel->borrowed = data;
    parcel->bytes = bytes;
    endpoint->backlog_bytes += bytes;
}

void opal_backlog_pop(struct opal_endpoint *endpoint, struct opal_backlog *backlog)
{
    struct opal_parcel *parcel = STAILQ_FIRST(backlog);
    STAILQ_REMOVE_HEAD(backlog, link);
    endpoint->backlog_bytes -= sizeof *parcel + parcel->bytes;
    free(parcel);
}
