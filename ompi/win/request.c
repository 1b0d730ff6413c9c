#include "ompi/win/request.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/request/request.h"
#include "ompi/win/epoch.h"
#include "ompi/win/tool.h"
#include "opal/base/fatal.h"

#include <stdlib.h>

/* It may outlive its window. */
struct rma_request {
    struct ompi_request_t base;
    int rank, window_handle, vci;
    uint64_t window_id;
};

/* One freed request is kept for the next operation. The lock of its VCI covers it. */
static struct {
    _Alignas(128) struct rma_request *request;
} spares[OPAL_VCIS];

static void destroy(MPI_Request base)
{
    struct rma_request *request = (struct rma_request *)base;
    if (!spares[request->vci].request)
        spares[request->vci].request = request;
    else
        free(request);
}

static int query(MPI_Request base)
{
    const struct rma_request *request = (const struct rma_request *)base;
    if (OPAL_LIKELY(base->status.MPI_ERROR == MPI_SUCCESS))
        return MPI_SUCCESS;
    MPI_Win win = ompi_win_f2c(request->window_handle);
    if (win && win->core.id != request->window_id)
        win = NULL;
    int rc = ompi_fail(base->status.MPI_ERROR,
                       "the request's operation lay outside the memory that rank %d has attached to its %s",
                       request->rank, win ? ompi_osc_label(&win->core) : "window");
    if (win)
        ompi_fail_toward(win->errhandler, win);
    return rc;
}

static const struct ompi_request_class class = {.destroy = destroy, .query = query};

MPI_Request ompi_win_request_new(MPI_Win win, int rank)
{
    int vci = win->core.comm->vci;
    struct rma_request *request = spares[vci].request ?: opal_malloc(sizeof *request);
    spares[vci].request = NULL;
    ompi_request_begin(&request->base, &class, NULL);
    request->base.locks = opal_vci_lock(vci);
    request->vci = vci;
    request->rank = rank;
    request->window_handle = win->f_handle;
    request->window_id = win->core.id;
    return &request->base;
}

int ompi_win_request_hand_over(MPI_Win win, MPI_Request made, int rc, MPI_Request *request)
{
    int rank = ((const struct rma_request *)made)->rank;
    if (rc != MPI_SUCCESS) {
        ompi_request_destroy(made);
        return rc;
    }
    if (OPAL_UNLIKELY(!ompi_epoch_is_passive(win)) && rank != MPI_PROC_NULL)
        ompi_win_note_nonportable("makes a request outside a passive-target epoch",
                                  "the standard allows that only under MPI_Win_lock or MPI_Win_lock_all");
    bool is_over = made->complete && made->class == &class && made->status.MPI_ERROR == MPI_SUCCESS;
    if (is_over)
        destroy(made);
    *request = is_over ? &ompi_request_done : made;
    ompi_progress_if_due(win, ompi_win_polls(win, rank));
    return MPI_SUCCESS;
}
