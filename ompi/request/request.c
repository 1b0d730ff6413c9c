#include "ompi/request/request.h"

#include "ompi/communicator/communicator.h"
#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"
#include "opal/base/handles.h"
#include "opal/wait/wait.h"

#include <stdlib.h>

struct ompi_request_t ompi_request_done;

/* A Fortran handle is an index into one of these, times their number, plus which. */
static struct {
    _Alignas(128) struct opal_handles handles;
} tables[OPAL_VCIS];

static int table_of(MPI_Request request)
{
    return request->locks ? __builtin_ctz(request->locks) : 0;
}

void ompi_request_init(void)
{
    opal_handles_add(&tables[0].handles, MPI_REQUEST_NULL);
    static const struct ompi_request_class inert;
    ompi_request_begin(&ompi_request_done, &inert, NULL);
    ompi_request_done.complete = true;
    ompi_request_done.locks = 0;
    ompi_request_done.f_handle = opal_handles_add(&tables[0].handles, &ompi_request_done);
}

void ompi_request_finalize(void)
{
    for (int i = 0; i < OPAL_VCIS; i++)
        opal_handles_clear(&tables[i].handles);
}

MPI_Fint ompi_request_c2f(MPI_Request request)
{
    int table = table_of(request);
    return opal_handles_name(&tables[table].handles, request, &request->f_handle) * OPAL_VCIS + table;
}

MPI_Request ompi_request_f2c(MPI_Fint handle)
{
    return handle < 0 ? NULL : opal_handles_get(&tables[handle % OPAL_VCIS].handles, handle / OPAL_VCIS);
}

void ompi_request_destroy(MPI_Request request)
{
    if (request == &ompi_request_done)
        return;
    MPI_Comm comm = request->comm;
    if (request->f_handle >= 0)
        opal_handles_set(&tables[table_of(request)].handles, request->f_handle, NULL);
    request->class->destroy(request);
    if (comm)
        ompi_comm_release(comm);
}

int ompi_request_blame(MPI_Request request, int error)
{
    MPI_Comm comm = request->comm;
    /* A communicator that the user has freed may be gone by the time the handler runs. */
    if (OPAL_UNLIKELY(error != MPI_SUCCESS) && comm)
        ompi_fail_toward(comm->errhandler, comm->f_handle >= 0 ? comm : MPI_COMM_NULL);
    return error;
}

int ompi_request_inspect(MPI_Request request, MPI_Status *status)
{
    if (!request->active) {
        if (status != MPI_STATUS_IGNORE)
            *status = OMPI_STATUS_EMPTY;
        return MPI_SUCCESS;
    }
    int rc = request->class->query ? request->class->query(request) : request->status.MPI_ERROR;
    ompi_status_report(status, &request->status);
    return ompi_request_blame(request, rc);
}

int ompi_request_finish(MPI_Request *handle, MPI_Status *status)
{
    MPI_Request request = *handle;
    int rc = ompi_request_inspect(request, status);
    if (!request->active)
        return rc;
    if (request->class->start) {
        request->active = false;
        return rc;
    }
    int retired = request->class->retire ? request->class->retire(request) : MPI_SUCCESS;
    ompi_request_destroy(request);
    *handle = MPI_REQUEST_NULL;
    return rc != MPI_SUCCESS ? rc : retired;
}

void ompi_request_explain(FILE *text, const void *request)
{
    const struct ompi_request_t *awaited = request;
    if (awaited->class->explain)
        awaited->class->explain(text, awaited);
}

int ompi_request_wait(MPI_Request *handle, MPI_Status *status)
{
    if ((*handle)->active)
        ompi_request_await(*handle);
    return ompi_request_finish(handle, status);
}

static void free_request(MPI_Request request)
{
    free(request);
}

MPI_Request ompi_request_new_plain(void)
{
    static const struct ompi_request_class plain = {.destroy = free_request};
    MPI_Request request = opal_malloc(sizeof *request);
    ompi_request_begin(request, &plain, NULL);
    return request;
}
