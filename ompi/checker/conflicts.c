#include "ompi/checker/conflicts.h"

#include "ompi/checker/window.h"
#include "ompi/datatype/datatype.h"
#include "opal/pm/pm.h"

_Static_assert(CHECK_PUT % 2 && CHECK_ACCUMULATE % 2 && CHECK_RESULT_BUFFER % 2 && CHECK_STORE % 2,
               "odd roles write");

static const char *const deeds[CHECK_ROLES] = {
    "reads them",
    "writes them",
    "reads them atomically",
    "updates them atomically",
    "reads them as its origin buffer",
    "writes its result to them",
    "reads them",
    "writes them",
};

static bool precedes(const struct check_access *a, const struct check_access *b)
{
    return a->ended.tick <= check_seen_at(&b->began, a->ended.strand) ||
           a->ended.arrival_tick <= b->began.clock->ticks[check_strand_count + a->began.strand];
}

/* Finds bytes in both shapes. With a `unit`, only where their runs start a fraction of it apart. */
static bool overlap(const struct check_shape *a, const struct check_shape *b, uint64_t unit,
                    struct check_finding *finding)
{
    if (a->rows > b->rows)
        return overlap(b, a, unit, finding);
    for (uint64_t row = 0; row < a->rows; row++) {
        uint64_t start = a->low + row * a->stride, end = start + a->length;
        uint64_t other =
            b->rows > 1 && start >= b->low + b->length ? (start - b->low - b->length) / b->stride + 1 : 0;
        for (uint64_t from; other < b->rows && (from = b->low + other * b->stride) < end; other++)
            if (from + b->length > start &&
                (!unit || (OPAL_MAX(start, from) - OPAL_MIN(start, from)) % unit)) {
                finding->first = OPAL_MAX(start, from);
                finding->bytes = OPAL_MIN(end, from + b->length) - finding->first;
                return true;
            }
    }
    return false;
}

static bool is_atomic(const struct check_access *access)
{
    return access->role == CHECK_FETCH || access->role == CHECK_ACCUMULATE;
}

static bool is_at_target(const struct check_access *access)
{
    return access->role <= CHECK_ACCUMULATE;
}

/* As when a library's atomic put of bytes is followed by a sum. */
static bool are_in_order_and_alike(const struct check_access *a, const struct check_access *b)
{
    return a->began.strand == b->began.strand && a->window && a->window == b->window &&
           a->window->keeps_order &&
           check_likeness_of(ompi_datatype_f2c(a->type), ompi_datatype_f2c(b->type)) == CHECK_SAME_BITS;
}

static const char *advice_for(const struct check_access *a, const struct check_access *b,
                              enum check_kind kind)
{
    bool one_rank = check_rank_of_strand(a->began.strand) == check_rank_of_strand(b->began.strand);
    if (kind == CHECK_ATOMICITY)
        return a->kind != b->kind ? "use one basic datatype for these bytes, or order the two calls with a "
                                    "flush and a barrier, a fence or exclusive locks"
                                  : "make the elements line up, or order the two calls with a flush and a "
                                    "barrier, a fence or exclusive locks";
    if (one_rank && a->began.strand != b->began.strand)
        return "complete the operation and then synchronize the two threads, for instance with an OpenMP "
               "barrier";
    if (kind == CHECK_BUFFER)
        return "complete the operation first, with MPI_Win_flush_local, MPI_Wait or the end of the epoch, or "
               "use another buffer";
    if (one_rank)
        return "complete the first before the second starts, with MPI_Win_flush or the end of the epoch, or "
               "use accumulates for both";
    return "complete one (flush, unlock) and then tell the other rank (message, barrier); or put a fence "
           "between them, "
           "take exclusive locks, or use accumulates for both";
}

static struct check_party party_of(const struct check_access *access, bool with_type)
{
    return (struct check_party){check_rank_of_strand(access->began.strand), access->site, deeds[access->role],
                                with_type ? ompi_datatype_f2c(access->type) : NULL};
}

bool check_judge(struct check_access *earlier, const struct check_access *later)
{
    bool atomic = is_atomic(earlier) && is_atomic(later), alike = atomic && earlier->kind == later->kind;
    /* The runs of this one kind do not start where its elements do. */
    if ((alike && earlier->kind == OMPI_KIND_SHORT_INT) ||
        (earlier->operation && earlier->operation == later->operation) || precedes(earlier, later) ||
        precedes(later, earlier))
        return false;
    struct check_finding finding = {.owner = opal_job.rank, .is_address = true};
    if (!overlap(&earlier->shape, &later->shape, alike ? ompi_kind_size[earlier->kind] : 0, &finding))
        return false;

    bool at_target = is_at_target(earlier) || is_at_target(later);
    finding.kind = atomic ? CHECK_ATOMICITY : at_target ? CHECK_RACE : CHECK_BUFFER;
    finding.advice = advice_for(earlier, later, finding.kind);
    if (atomic && are_in_order_and_alike(earlier, later)) {
        finding.kind = CHECK_NOT_PORTABLE;
        finding.advice =
            "Oriel applies one thread's accumulates in order, but the standard promises that only "
            "element by element: use one basic datatype, or flush between them";
    }
    const struct check_window_name *window =
        is_at_target(later) || !earlier->window ? later->window : earlier->window;
    finding.window = window;
    if (window && at_target && !window->dynamic) {
        finding.first -= window->base;
        finding.is_address = false;
    }
    finding.parties[0] = party_of(earlier, atomic);
    finding.parties[1] = party_of(later, atomic);
    check_report(&finding);
    earlier->reported = true;
    return true;
}
