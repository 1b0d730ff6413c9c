/* Clocks that pass through a window lie in a second window of the same component, so they are reached
 * passively and atomically, by whatever route the first is. */
#include "ompi/checker/window.h"
#include "ompi/coll/coll.h"
#include "ompi/mca/osc/framework.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

/* The slots that hold no clock need four words. */
static size_t slot_bytes(void)
{
    return OPAL_MAX(check_clock_width, 4) * sizeof(uint64_t);
}

void check_shadow_create(struct check_window *checked)
{
    const struct ompi_osc_window *window = checked->window;
    struct ompi_osc_window *shadow = &checked->shadow;
    *shadow = (struct ompi_osc_window){.comm = window->comm,
                                       .id = window->id + 1,
                                       .made_at = window->made_at,
                                       .rank = window->rank,
                                       .size = window->size,
                                       .flavor = MPI_WIN_FLAVOR_ALLOCATE,
                                       .threaded = window->threaded,
                                       .bytes = (MPI_Aint)(CHECK_SLOTS * slot_bytes()),
                                       .disp_unit = 1,
                                       .hints.alignment = 8,
                                       .name = ""};
    shadow->peers = opal_malloc(window->size * sizeof *shadow->peers);
    if (ompi_osc_create(shadow, MPI_SUCCESS) != MPI_SUCCESS)
        opal_fatal("the checker cannot make its own window");
    memset(shadow->base, 0, shadow->bytes);
    ompi_coll_barrier(shadow->comm);
}

void check_shadow_free(struct check_window *checked)
{
    checked->shadow.osc->free(&checked->shadow);
    free(checked->shadow.peers);
}

void check_shadow_apply(struct check_window *checked, int rank, enum check_slot slot, size_t count, MPI_Op op,
                        const uint64_t *operand, uint64_t *result)
{
    uint64_t low = slot * slot_bytes(), bytes = count * sizeof *operand;
    struct ompi_rma rma = {.action = OMPI_RMA_ACCUMULATE,
                           .rank = rank,
                           .dense = true,
                           .op = op,
                           .bytes = bytes,
                           .low = low,
                           .high = low + bytes,
                           .target = ompi_buffer_of((void *)(uintptr_t)low, count, MPI_UINT64_T)};
    if (operand)
        rma.origin = ompi_buffer_of(operand, count, MPI_UINT64_T);
    if (result)
        rma.result = ompi_buffer_of(result, count, MPI_UINT64_T);
    checked->shadow.osc->transfer(&checked->shadow, &rma);
    checked->shadow.osc->flush(&checked->shadow, rank, false);
}

void check_shadow_release(struct check_window *checked, int rank, enum check_slot slot, bool arrived)
{
    uint64_t *ticks = opal_malloc(slot_bytes());
    check_release(check_current_strand(), ticks, arrived);
    check_shadow_apply(checked, rank, slot, check_clock_width, MPI_MAX, ticks, NULL);
    free(ticks);
}

bool check_shadow_join(struct check_window *checked, int rank, enum check_slot slot, bool joining)
{
    uint64_t *ticks = opal_malloc(slot_bytes());
    check_shadow_apply(checked, rank, slot, check_clock_width, MPI_NO_OP, NULL, ticks);
    bool known = check_knows(check_current_strand(), ticks);
    if (joining)
        check_join(check_current_strand(), ticks);
    free(ticks);
    return known;
}
