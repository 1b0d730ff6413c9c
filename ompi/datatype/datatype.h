/* The datatype object: its type map, bounds, compiled layout and lifetime; and typed buffers.
 *
 * A type never changes once built, apart from its name, its attributes and being committed. */
#pragma once

#include "ompi/attribute/attribute.h"
#include "ompi/base/objects.h"
#include "ompi/datatype/cursor.h"
#include "ompi/datatype/kind.h"
#include "opal/base/sanitizer.h"
#include "opal/wait/vci.h"

#define OMPI_DATATYPE_MAX_DEPTH 4096
#define OMPI_DATATYPE_MOST_FIELDS 32

/* Part of a type map: `count` runs, `stride` bytes apart, of `length` consecutive elements. */
struct ompi_type_block {
    MPI_Aint offset, stride;
    size_t count, length;
    MPI_Datatype type;
};

struct ompi_datatype_t {
    /* The size, if committed and any number of elements is one gapless run from offset 0; else 0. */
    uint32_t dense_size;
    uint32_t single_size; /* the same for one element */
    uint32_t small_size;  /* the size, if committed and that is below 2 GiB; else 0 */
    uint8_t kind;         /* enum ompi_kind of `basic` */
    uint8_t single_kind;  /* the same if committed, and one element is one of that kind and nothing else; or
                             none */
    bool predefined, committed;
    bool swappable; /* compare-and-swap takes it */
    size_t size;
    MPI_Aint lb, extent, true_lb, true_extent;
    MPI_Datatype basic; /* its one predefined type, pairs included; NULL if mixed or empty */
    struct ompi_layout *layout;
    struct ompi_loop root; /* a copy of the layout's, unless that is empty */
    /* The rows in one pass over the root's body, or in a root that has none; 0 if they are many or nested. */
    uint32_t fields;
    size_t row_bytes; /* the mean length of the rows that the layout begins with */

    _Atomic int references;
    _Atomic opal_locks spared_in; /* the VCIs that may keep spare references, and OMPI_DATATYPE_MAY_SPARE */
    _Atomic int user_references;  /* handles that the user has yet to free */
    _Atomic int f_handle;         /* given on first use; -1 until then */
    int depth;                    /* of constructor calls */
    int alignment;
    bool lb_marked, ub_marked; /* a bound set by hand outranks data in any type built on this one */
    size_t elements;           /* as MPI_Get_elements counts them */
    size_t block_count;
    struct ompi_type_block *blocks;
    struct ompi_type_contents *contents; /* how the user built it; NULL for named types */
    struct opal_mutex commit_mutex;
    struct ompi_attributes attributes;
    char name[MPI_MAX_OBJECT_NAME];
    /* Holds a layout of one loop, which spares the many types that are made for one call an allocation. */
    _Alignas(struct ompi_layout) char small_layout[sizeof(struct ompi_layout) + sizeof(struct ompi_loop)];
};

void ompi_datatype_init(void);
void ompi_datatype_finalize(void);

int ompi_datatype_reject(MPI_Datatype type) OPAL_COLD;

/* MPI_ERR_TYPE for a null or uncommitted type. */
static inline int ompi_datatype_check(MPI_Datatype type)
{
    return OPAL_LIKELY(type && type->committed) ? MPI_SUCCESS : ompi_datatype_reject(type);
}

void ompi_datatype_destroy(MPI_Datatype type);

/* references.c. The flag is set for as long as the user has a handle, and the last function clears it. */
#define OMPI_DATATYPE_MAY_SPARE (1U << 31)
void ompi_datatype_retain_among_threads(MPI_Datatype type);
void ompi_datatype_release_among_threads(MPI_Datatype type);
void ompi_datatype_recall_spares(MPI_Datatype type);

static inline void ompi_datatype_retain(MPI_Datatype type)
{
    if (type->predefined)
        return;
    if (opal_locks_are_real)
        ompi_datatype_retain_among_threads(type);
    else
        opal_count_references(&type->references, 1);
}

/* Runs no user code. */
static inline void ompi_datatype_release(MPI_Datatype type)
{
    if (type->predefined)
        return;
    if (opal_locks_are_real)
        ompi_datatype_release_among_threads(type);
    else if (opal_count_references(&type->references, -1) == 0)
        ompi_datatype_destroy(type);
}

int ompi_datatype_commit(MPI_Datatype type);
void ompi_datatype_free_layout(MPI_Datatype type);

MPI_Fint ompi_datatype_c2f(MPI_Datatype type);
/* NULL for an unknown handle. */
MPI_Datatype ompi_datatype_f2c(MPI_Fint handle);

/* Basic elements in the first `bytes` packed bytes of an array; MPI_UNDEFINED if they end inside one. */
MPI_Count ompi_datatype_elements_in(MPI_Datatype type, size_t bytes);
/* The reverse; negative past 63 bits. */
MPI_Count ompi_datatype_bytes_in(MPI_Datatype type, size_t elements);

/* A typed buffer. */
struct ompi_buffer {
    void *base;
    size_t count;
    MPI_Datatype type;
};

OPAL_INLINE struct ompi_buffer ompi_buffer_of(const void *base, size_t count, MPI_Datatype type)
{
    return (struct ompi_buffer){(void *)base, count, type};
}

OPAL_INLINE struct ompi_buffer ompi_buffer_of_bytes(const void *base, size_t bytes)
{
    return ompi_buffer_of(base, bytes, MPI_BYTE);
}

/* 0 unless so many elements are one gapless run from offset 0. */
OPAL_INLINE uint32_t ompi_datatype_dense_size(MPI_Datatype type, size_t count)
{
    return count == 1 ? type->single_size : type->dense_size;
}

OPAL_INLINE size_t ompi_buffer_bytes(struct ompi_buffer buffer)
{
    return buffer.count * buffer.type->size;
}

/* `count` elements, from the one at index `first`. */
OPAL_INLINE struct ompi_buffer ompi_buffer_slice(struct ompi_buffer buffer, MPI_Aint first, size_t count)
{
    return ompi_buffer_of((void *)((uintptr_t)buffer.base + (uintptr_t)first * buffer.type->extent), count,
                          buffer.type);
}

OPAL_INLINE void ompi_buffer_cursor(struct ompi_buffer buffer, struct ompi_cursor *cursor)
{
    if (OPAL_LIKELY(buffer.type->dense_size))
        ompi_cursor_init_bytes(cursor, buffer.base, ompi_buffer_bytes(buffer));
    else
        ompi_cursor_init(cursor, buffer.type->layout, buffer.base, buffer.count);
}

void ompi_buffer_show_runs_to_asan(struct ompi_buffer buffer, size_t bytes, bool store) OPAL_COLD;

/* Tells the program's AddressSanitizer, if it has one, that the first `bytes` packed bytes will be used. */
OPAL_INLINE void ompi_buffer_show_to_asan(struct ompi_buffer buffer, size_t bytes, bool store)
{
    if (OPAL_UNLIKELY(opal_asan_is_watching))
        ompi_buffer_show_runs_to_asan(buffer, bytes, store);
}

/* whole.c runs a kernel (not MPI_NO_OP's) on buffers of its basic type. These two take all of a typed buffer
 * that is not empty, and as many packed bytes. They may copy an MPI_SHORT_INT, but not combine it. */
void ompi_typed_scatter(void *base, const void *packed, MPI_Datatype type, size_t count, ompi_kernel *kernel);
void ompi_typed_gather(void *packed, const void *base, MPI_Datatype type, size_t count, ompi_kernel *kernel);
/* Goes as far as the smaller of the two does. */
void ompi_typed_apply(ompi_kernel *kernel, const struct ompi_buffer *to, const struct ompi_buffer *from);

/* The same, with the usual cases inline. Neither is empty, and an MPI_SHORT_INT is only copied. */
OPAL_INLINE void ompi_buffer_apply(ompi_kernel *kernel, struct ompi_buffer to, struct ompi_buffer from)
{
    bool same_size = ompi_buffer_bytes(to) == ompi_buffer_bytes(from);
    if (OPAL_LIKELY(same_size) && from.type->dense_size)
        ompi_typed_scatter(to.base, from.base, to.type, to.count, kernel);
    else if (OPAL_LIKELY(same_size) && to.type->dense_size)
        ompi_typed_gather(to.base, from.base, from.type, from.count, kernel);
    else
        ompi_typed_apply(kernel, (struct ompi_buffer[]){to}, (struct ompi_buffer[]){from});
}

/* Copies as many bytes as the smaller of the two holds. */
OPAL_INLINE void ompi_buffer_copy(struct ompi_buffer to, struct ompi_buffer from)
{
    ompi_typed_apply(ompi_copy_rows, &to, &from);
}

int ompi_buffer_reject(struct ompi_buffer buffer) OPAL_COLD;

/* For a committed type: refuses a size past 63 bits, and a null address unless the type has its own. */
OPAL_INLINE int ompi_buffer_check(struct ompi_buffer buffer)
{
    MPI_Aint bytes;
    if (OPAL_UNLIKELY(__builtin_mul_overflow(buffer.count, buffer.type->size, &bytes) ||
                      ((uintptr_t)buffer.base <= (uintptr_t)MPI_IN_PLACE && bytes > 0 &&
                       (buffer.base || buffer.type->true_lb == 0))))
        return ompi_buffer_reject(buffer);
    return MPI_SUCCESS;
}
