/* Reduction operations: the predefined ones as tables of kernels, and the user's as functions. */
#pragma once

#include "ompi/datatype/datatype.h"
#include "opal/wait/hazard.h"

/* An ompi_kernel on one aligned word, atomically. `before` may be NULL, or receives what the word held.
 * `extra` points to the operation's ompi_kernel; in a compare-and-swap, to the value to compare with.
 * It clears `hazard` last, so that its caller has nothing left to do. */
typedef void ompi_word_kernel(void *word, const void *in, void *before, const void *extra,
                              opal_hazard *hazard);

/* Compare-and-swap, for each kind that is a word. */
extern OPAL_HIDDEN ompi_word_kernel *ompi_word_swaps[OMPI_KINDS];

/* The predefined operations' Fortran handles. */
enum ompi_op_index {
    OMPI_OP_NULL,
    OMPI_OP_MAX,
    OMPI_OP_MIN,
    OMPI_OP_SUM,
    OMPI_OP_PROD,
    OMPI_OP_LAND,
    OMPI_OP_BAND,
    OMPI_OP_LOR,
    OMPI_OP_BOR,
    OMPI_OP_LXOR,
    OMPI_OP_BXOR,
    OMPI_OP_MAXLOC,
    OMPI_OP_MINLOC,
    OMPI_OP_REPLACE,
    OMPI_OP_NO_OP,
    OMPI_OPS
};

/* How a user's function takes its count and datatype. */
enum ompi_op_language {
    OMPI_OP_PREDEFINED,
    OMPI_OP_C,
    OMPI_OP_C_LARGE,
    OMPI_OP_FORTRAN,
    OMPI_OP_FORTRAN_LARGE
};

struct ompi_op_t {
    ompi_kernel *kernel[OMPI_KINDS];           /* NULL where the operation is not defined */
    ompi_word_kernel *word_kernel[OMPI_KINDS]; /* NULL also where the kind is no word */
    int f_handle;
    _Atomic int references; /* a predefined one is not counted */
    bool commutative;
    enum ompi_op_language language;
    void (*function)(void);
    ompi_to_handle *to_handle; /* of the datatype, for a C function */
    char name[MPI_MAX_OBJECT_NAME];
};

void ompi_op_init(void);
void ompi_op_finalize(void);

/* Both are NULL if there is none. */
MPI_Op ompi_op_predefined(int f_handle);
MPI_Op ompi_op_f2c(MPI_Fint handle);

MPI_Op ompi_op_new(void (*function)(void), enum ompi_op_language language, bool commutative);
void ompi_op_retain(MPI_Op op);
void ompi_op_release(MPI_Op op);

/* Whether a reduction (not an accumulate) may use `op` on `type`. */
int ompi_op_check_reduction(MPI_Op op, MPI_Datatype type);
/* inout = in OP inout, where `in` has the same count and type. It may run the user's function
 * under no lock, so the caller keeps other threads from freeing `op` and the type. */
void ompi_op_reduce(MPI_Op op, const void *in, struct ompi_buffer inout);
