/* Whether the two ends of a transfer agree on the basic types of its bytes. */
#include "ompi/checker/window.h"
#include "opal/pm/pm.h"

/* A signature is compared over this many changes of basic type. */
#define MOST_RUNS 64

/* Shortens `*bytes` to how many, from the packed byte `at`, are surely of the type returned. */
static MPI_Datatype scalar_at(MPI_Datatype type, size_t at, size_t *bytes)
{
    while (!type->basic || type->basic->block_count) {
        const struct ompi_type_block *block = type->blocks;
        at %= type->size;
        size_t span;
        for (; at >= (span = block->count * block->length * block->type->size); block++)
            at -= span;
        *bytes = OPAL_MIN(*bytes, span - at);
        type = block->type;
    }
    return type->basic;
}

static bool is_integer(MPI_Datatype type)
{
    return type->kind <= OMPI_KIND_BYTE;
}

enum check_likeness check_likeness_of(MPI_Datatype a, MPI_Datatype b)
{
    if (a->kind == b->kind || a == MPI_PACKED || b == MPI_PACKED)
        return CHECK_ALIKE;
    bool raw = a->size == 1 || b->size == 1;
    return raw || (is_integer(a) && is_integer(b) && a->size == b->size) ? CHECK_SAME_BITS : CHECK_UNLIKE;
}

static void compare(const struct check_window *checked, struct check_site *site, const struct ompi_rma *rma,
                    MPI_Datatype own_type, const char *deed)
{
    for (size_t at = rma->skip, runs = 0, bytes; at < rma->skip + rma->bytes && runs < MOST_RUNS;
         at += bytes, runs++) {
        bytes = rma->skip + rma->bytes - at;
        MPI_Datatype own = scalar_at(own_type, at, &bytes), theirs = scalar_at(rma->target.type, at, &bytes);
        enum check_likeness likeness = check_likeness_of(own, theirs);
        if (likeness == CHECK_ALIKE)
            continue;
        check_report(&(struct check_finding){
            .kind = likeness == CHECK_UNLIKE ? CHECK_DATATYPE : CHECK_NOT_PORTABLE,
            .window = checked->name,
            .parties = {{opal_job.rank, site, deed, own},
                        {opal_job.rank, site, "names the target's", theirs}},
            .advice = likeness == CHECK_UNLIKE
                          ? "MPI converts nothing: give both sides the same basic types, in the same order"
                          : "the bytes arrive as they are, but the standard wants the same basic types"});
        if (likeness == CHECK_UNLIKE)
            return;
    }
}

void check_datatypes(const struct check_window *checked, struct check_site *site, const struct ompi_rma *rma)
{
    if (rma->origin.type && rma->origin.type != rma->target.type)
        compare(checked, site, rma, rma->origin.type, "sends its own bytes");
    if (rma->result.type && rma->result.type != rma->target.type)
        compare(checked, site, rma, rma->result.type, "receives into its own bytes");
}
