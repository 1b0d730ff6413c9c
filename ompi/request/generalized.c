#include "ompi/request/generalized.h"

#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"

#include <stdlib.h>

struct grequest {
    struct ompi_request_t request;
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *retire;
    MPI_Grequest_cancel_function *cancel;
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
    return own->query ? blame("query", own->query(own->state, &request->status)) : MPI_SUCCESS;
}

static int retire(MPI_Request request)
{
    struct grequest *own = (struct grequest *)request;
    return own->retire ? blame("free", own->retire(own->state)) : MPI_SUCCESS;
}

static int cancel(MPI_Request request)
{
    struct grequest *own = (struct grequest *)request;
    return own->cancel ? blame("cancel", own->cancel(own->state, request->complete)) : MPI_SUCCESS;
}

static void destroy(MPI_Request request)
{
    free(request);
}

static const struct ompi_request_class generalized = {
    .destroy = destroy, .cancel = cancel, .query = query, .retire = retire};

MPI_Request ompi_grequest_new(MPI_Grequest_query_function *query_function,
                              MPI_Grequest_free_function *free_function,
                              MPI_Grequest_cancel_function *cancel_function, void *state)
{
    struct grequest *own = opal_malloc(sizeof *own);
    *own = (struct grequest){
        .query = query_function, .retire = free_function, .cancel = cancel_function, .state = state};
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
