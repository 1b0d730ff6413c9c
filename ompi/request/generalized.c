#include "ompi/request/generalized.h"

#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"

#include <stdlib.h>

struct grequest {
    struct ompi_request_t request;
    const struct ompi_grequest_routines *routines;
    void *state;
};

static int blame(const char *callback, int code)
{
    return code == MPI_SUCCESS ? code
                               : ompi_fail(code, "the request's %s function returned %d", callback, code);
}

static int query(MPI_Request request)
{
    struct grequest *own = (struct grequest *)request;
    return blame("query", own->routines->query(own->state, &request->status));
}

static int retire(MPI_Request request)
{
    struct grequest *own = (struct grequest *)request;
    return blame("free", own->routines->retire(own->state));
}

static int cancel(MPI_Request request)
{
    struct grequest *own = (struct grequest *)request;
    return blame("cancel", own->routines->cancel(own->state, request->complete));
}

static void destroy(MPI_Request request)
{
    free(request);
}

static const struct ompi_request_class generalized = {
    .destroy = destroy, .cancel = cancel, .query = query, .retire = retire};

MPI_Request ompi_grequest_new(const struct ompi_grequest_routines *routines, void *state)
{
    struct grequest *own = opal_malloc(sizeof *own);
    *own = (struct grequest){.routines = routines, .state = state};
    ompi_request_begin(&own->request, &generalized, NULL);
    return &own->request;
}

int ompi_grequest_complete(MPI_Request request)
{
    if (request->class != &generalized || request->complete)
        return ompi_fail(MPI_ERR_REQUEST, "the request is not an incomplete one from MPI_Grequest_start");
    int rc = request->abandoned ? retire(request) : MPI_SUCCESS;
    ompi_request_complete(request, MPI_SUCCESS);
    return rc;
}
