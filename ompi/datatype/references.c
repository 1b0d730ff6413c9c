/* Counting references to a datatype that threads on several VCIs use.
 *
 * Each message would change the one count twice, and take its cache line from the other threads. So a
 * reference that is let go under a VCI's lock is kept there as a spare, for the next message to take. Spares
 * are real references, which makes it safe to take one in one place and let go of it in another. */
#include "ompi/datatype/datatype.h"

#define TYPES_PER_VCI 8
/* References that are only ever let go here must not pile up. */
#define MOST_SPARES 4096

static struct {
    _Alignas(128) struct spares {
        MPI_Datatype type;
        int count;
    } of_type[TYPES_PER_VCI];
} spares_of_vci[OPAL_VCIS];

static struct spares *place_of(int vci, MPI_Datatype type)
{
    return &spares_of_vci[vci]
                .of_type[((uintptr_t)type * UINT64_C(0x9e3779b97f4a7c15) >> 32) % TYPES_PER_VCI];
}

/* The user's own reference outlasts the spares. */
static void give_back(struct spares *spares)
{
    if (spares->count)
        atomic_fetch_sub(&spares->type->references, spares->count);
    *spares = (struct spares){0};
}

void ompi_datatype_retain_among_threads(MPI_Datatype type)
{
    opal_locks vcis = opal_thread.held & OPAL_VCI_LOCKS;
    struct spares *spares = vcis ? place_of(__builtin_ctz(vcis), type) : NULL;
    if (spares && spares->type == type && spares->count)
        spares->count--;
    else
        atomic_fetch_add(&type->references, 1);
}

static bool keep_as_spare(int vci, MPI_Datatype type)
{
    struct spares *spares = place_of(vci, type);
    if (OPAL_UNLIKELY(spares->type != type)) {
        if (!(atomic_fetch_or(&type->spared_in, opal_vci_lock(vci)) & OMPI_DATATYPE_MAY_SPARE))
            return false;
        give_back(spares);
        spares->type = type;
    }
    if (spares->count == MOST_SPARES)
        return false;
    spares->count++;
    return true;
}

void ompi_datatype_release_among_threads(MPI_Datatype type)
{
    opal_locks vcis = opal_thread.held & OPAL_VCI_LOCKS;
    if (!(vcis && keep_as_spare(__builtin_ctz(vcis), type)) && atomic_fetch_sub(&type->references, 1) == 1)
        ompi_datatype_destroy(type);
}

void ompi_datatype_recall_spares(MPI_Datatype type)
{
    opal_locks vcis = opal_locks_are_real ? atomic_exchange(&type->spared_in, 0) & OPAL_VCI_LOCKS : 0;
    if (!vcis) {
        OPAL_PUBLISH(type->spared_in, 0);
        return;
    }
    opal_locks before = opal_enter_more(vcis);
    OPAL_FOR_EACH_VCI (vci, vcis)
        if (place_of(vci, type)->type == type)
            give_back(place_of(vci, type));
    opal_leave_more(before);
}
