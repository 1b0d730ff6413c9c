#include "ompi/file/datarep.h"

#include "ompi/datatype/construct.h"
#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"

#include <string.h>

static const struct ompi_datarep native = {.name = "native"};
static const struct ompi_datarep internal = {&native, .name = "internal"};
static const struct ompi_datarep external32 = {&internal, OMPI_DATAREP_EXTERNAL32, .name = "external32"};
static const struct ompi_datarep *known = &external32;

static const struct ompi_datarep *named(const char *name)
{
    /* Open MPI takes the standard's names in capitals too. */
    for (const struct ompi_datarep *each = known; each; each = each->next)
        if ((each->routines ? strcmp : strcasecmp)(each->name, name) == 0)
            return each;
    return NULL;
}

int ompi_datarep_find(const char *name, const struct ompi_datarep **datarep)
{
    if ((*datarep = named(name)))
        return MPI_SUCCESS;
    ompi_fail(MPI_ERR_UNSUPPORTED_DATAREP,
              "the data representation \"%s\" is not native, internal, external32 or a registered one", name);
    return MPI_ERR_UNSUPPORTED_DATAREP;
}

int ompi_datarep_register(const char *name, const struct ompi_datarep_routines *routines)
{
    if (!*name || strlen(name) >= MPI_MAX_DATAREP_STRING)
        return ompi_fail(MPI_ERR_ARG, "the name has %zu characters, but must have 1 to %d", strlen(name),
                         MPI_MAX_DATAREP_STRING - 1);
    if (named(name))
        return ompi_fail(MPI_ERR_DUP_DATAREP, "the data representation \"%s\" exists already", name);
    struct ompi_datarep *added = opal_malloc(sizeof *added);
    *added = (struct ompi_datarep){known, OMPI_DATAREP_REGISTERED, .routines = routines};
    strcpy(added->name, name);
    known = added;
    return MPI_SUCCESS;
}

int ompi_datarep_size(const struct ompi_datarep *datarep, MPI_Datatype basic, size_t *bytes)
{
    MPI_Aint extent = datarep->kind == OMPI_DATAREP_EXTERNAL32 ? ompi_external32_size(basic) : basic->size;
    int rc = datarep->routines ? datarep->routines->extent(datarep->routines, basic, &extent) : MPI_SUCCESS;
    *bytes = extent;
    if (rc != MPI_SUCCESS || extent <= 0 || extent > INT32_MAX)
        return ompi_fail(MPI_ERR_CONVERSION, "the extent function of \"%s\" gave %td for %s, and returned %d",
                         datarep->name, extent, basic->name, rc);
    return MPI_SUCCESS;
}

/* Displacements that the program gave in elements follow the element's stored extent; those in bytes stay. */
static MPI_Datatype unit_of_displacements(MPI_Datatype type)
{
    switch (type->contents ? type->contents->combiner : MPI_COMBINER_NAMED) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_CONTIGUOUS:
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        return type->contents->types[0];
    default:
        return NULL;
    }
}

/* A type that has been translated already. */
struct pairing {
    MPI_Datatype native, stored;
};

static int rescale(const struct pairing *unit, MPI_Aint *bytes)
{
    if (!unit || unit->native->extent == 0)
        return MPI_SUCCESS;
    return ompi_datatype_scale(unit->stored, *bytes / unit->native->extent, bytes);
}

static void set_marked_bounds(MPI_Datatype stored, MPI_Datatype type, MPI_Aint lb, MPI_Aint extent)
{
    MPI_Aint ub = type->ub_marked ? lb + extent : stored->lb + stored->extent;
    stored->lb = type->lb_marked ? lb : stored->lb;
    stored->extent = ub - stored->lb;
    stored->lb_marked = type->lb_marked;
    stored->ub_marked = type->ub_marked;
}

/* Arrays are built of nameless inner types, whose displacements count in the same unit. */
static int translate_blocks(const struct ompi_datarep *datarep, MPI_Datatype type, const struct pairing *unit,
                            MPI_Datatype *stored)
{
    if (unit && type == unit->native) {
        ompi_datatype_retain(*stored = unit->stored);
        return MPI_SUCCESS;
    }
    int rc = ompi_datatype_open(type->block_count, stored);
    if (rc != MPI_SUCCESS)
        return rc;
    struct ompi_type_block *blocks = (*stored)->blocks;
    size_t done = 0;
    while (rc == MPI_SUCCESS && done < type->block_count) {
        struct ompi_type_block *block = blocks + done;
        *block = type->blocks[done];
        if ((rc = rescale(unit, &block->offset)) || (rc = rescale(unit, &block->stride)))
            break;
        if (done && block->type == type->blocks[done - 1].type)
            ompi_datatype_retain(block->type = block[-1].type);
        else if (unit)
            rc = translate_blocks(datarep, block->type, unit, &block->type);
        else
            rc = ompi_datarep_translate(datarep, block->type, &block->type);
        done += rc == MPI_SUCCESS;
    }
    /* The draft holds our references to the parts, and the copy takes its own. */
    MPI_Datatype draft = *stored;
    draft->block_count = done;
    MPI_Aint lb = type->lb, extent = type->extent;
    if (rc == MPI_SUCCESS && !(rc = rescale(unit, &lb)) && !(rc = rescale(unit, &extent)) &&
        !(rc = ompi_datatype_open(done, stored))) {
        memcpy((*stored)->blocks, blocks, done * sizeof *blocks);
        rc = ompi_datatype_seal(*stored);
    }
    ompi_datatype_release(draft);
    int combiner = type->contents ? type->contents->combiner : MPI_COMBINER_SUBARRAY;
    if (rc == MPI_SUCCESS && (combiner == MPI_COMBINER_RESIZED || combiner == MPI_COMBINER_SUBARRAY ||
                              combiner == MPI_COMBINER_DARRAY))
        set_marked_bounds(*stored, type, lb, extent);
    return rc;
}

/* A pair is stored without padding. */
static int translate_predefined(const struct ompi_datarep *datarep, MPI_Datatype type, MPI_Datatype *stored)
{
    size_t bytes = 0, part = 0;
    int rc = type->block_count ? MPI_SUCCESS : ompi_datarep_size(datarep, type, &bytes);
    for (size_t i = 0; rc == MPI_SUCCESS && i < type->block_count; i++, bytes += part)
        rc = ompi_datarep_size(datarep, type->blocks[i].type, &part);
    return rc ?: ompi_datatype_of_block((struct ompi_type_block){0, 0, 1, bytes, MPI_BYTE}, stored);
}

int ompi_datarep_translate(const struct ompi_datarep *datarep, MPI_Datatype type, MPI_Datatype *stored)
{
    if (datarep->kind == OMPI_DATAREP_NATIVE || (type->predefined && type->size == 0)) {
        ompi_datatype_retain(*stored = type);
        return MPI_SUCCESS;
    }
    if (type->predefined)
        return translate_predefined(datarep, type->basic, stored);
    struct pairing unit = {unit_of_displacements(type), NULL};
    if (!unit.native)
        return translate_blocks(datarep, type, NULL, stored);
    int rc = ompi_datarep_translate(datarep, unit.native, &unit.stored);
    if (rc != MPI_SUCCESS)
        return rc;
    rc = translate_blocks(datarep, type, &unit, stored);
    ompi_datatype_release(unit.stored);
    return rc;
}

int ompi_datarep_bytes(const struct ompi_datarep *datarep, struct ompi_buffer data, size_t *bytes)
{
    MPI_Datatype stored;
    int rc = ompi_datarep_translate(datarep, data.type, &stored);
    if (rc != MPI_SUCCESS)
        return rc;
    MPI_Aint product;
    if (__builtin_mul_overflow(data.count, stored->size, &product))
        rc = ompi_fail(MPI_ERR_COUNT, "%zu elements of %zu bytes exceed 63 bits", data.count, stored->size);
    *bytes = rc == MPI_SUCCESS ? product : 0;
    ompi_datatype_release(stored);
    return rc;
}
