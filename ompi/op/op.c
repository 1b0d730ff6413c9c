#include "ompi/errhandler/callback.h"
#include "ompi/op/kernel.h"
#include "opal/base/fatal.h"
#include "opal/base/handles.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define NAMED(name) [OMPI_OP_##name] = {MPI_##name, "MPI_" #name}
static const struct {
    MPI_Op op;
    const char *name;
} named_ops[OMPI_OPS] = {[OMPI_OP_NULL] = {MPI_OP_NULL, "MPI_OP_NULL"},
                         NAMED(MAX),
                         NAMED(MIN),
                         NAMED(SUM),
                         NAMED(PROD),
                         NAMED(LAND),
                         NAMED(BAND),
                         NAMED(LOR),
                         NAMED(BOR),
                         NAMED(LXOR),
                         NAMED(BXOR),
                         NAMED(MAXLOC),
                         NAMED(MINLOC),
                         NAMED(REPLACE),
                         NAMED(NO_OP)};

static struct opal_handles handles;

static void install_widest_kernels(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
        ompi_kernels_install_avx512();
        return;
    }
    if (__builtin_cpu_supports("avx2")) {
        ompi_kernels_install_avx2();
        return;
    }
#endif
    ompi_kernels_install_baseline();
}

void ompi_op_init(void)
{
    for (int index = 0; index < OMPI_OPS; index++) {
        MPI_Op op = named_ops[index].op;
        op->f_handle = index;
        op->commutative = index < OMPI_OP_REPLACE;
        strcpy(op->name, named_ops[index].name);
        opal_handles_set(&handles, index, op);
    }
    ompi_kernels_install_scalar();
    ompi_kernels_install_half();
    install_widest_kernels();
    ompi_kernels_install_word();
}

void ompi_op_finalize(void)
{
    opal_handles_clear(&handles);
}

MPI_Op ompi_op_predefined(int f_handle)
{
    return f_handle > OMPI_OP_NULL && f_handle < OMPI_OPS ? named_ops[f_handle].op : NULL;
}

MPI_Op ompi_op_f2c(MPI_Fint handle)
{
    return opal_handles_get(&handles, handle);
}

MPI_Op ompi_op_new(void (*function)(void), enum ompi_op_language language, bool commutative)
{
    MPI_Op op = opal_malloc(sizeof *op);
    *op = (struct ompi_op_t){.f_handle = opal_handles_add(&handles, op),
                             .references = 1,
                             .commutative = commutative,
                             .language = language,
                             .function = function,
                             .name = "a user's operation"};
    return op;
}

void ompi_op_retain(MPI_Op op)
{
    if (op->language != OMPI_OP_PREDEFINED)
        opal_count_references(&op->references, 1);
}

void ompi_op_release(MPI_Op op)
{
    if (op->language != OMPI_OP_PREDEFINED && opal_count_references(&op->references, -1) == 0) {
        opal_handles_set(&handles, op->f_handle, NULL);
        free(op);
    }
}

int ompi_op_check_reduction(MPI_Op op, MPI_Datatype type)
{
    if (op->language != OMPI_OP_PREDEFINED)
        return MPI_SUCCESS;
    if (op->f_handle >= OMPI_OP_REPLACE)
        return ompi_fail(MPI_ERR_OP, "%s is only for one-sided accumulates", op->name);
    if (op->kernel[type->kind] || type->size == 0)
        return MPI_SUCCESS;
    return ompi_fail(MPI_ERR_OP, "%s is not defined on %s", op->name,
                     type->basic ? type->basic->name : "a datatype of mixed basic types");
}

static void call_user(MPI_Op op, struct ompi_buffer in, struct ompi_buffer inout)
{
    MPI_Count count = inout.count;
    int short_count = inout.count;
    bool large = op->language == OMPI_OP_C_LARGE || op->language == OMPI_OP_FORTRAN_LARGE;
    void *length = large ? (void *)&count : &short_count;
    void (*function)(void *, void *, void *, void *) = (void (*)(void *, void *, void *, void *))op->function;
    bool in_c = op->language == OMPI_OP_C || op->language == OMPI_OP_C_LARGE;
    void *c_type = in_c ? op->to_handle(inout.type) : NULL;
    MPI_Fint fortran_type = in_c ? 0 : ompi_datatype_c2f(inout.type);
    OMPI_CALL_BACK(function(in.base, inout.base, length, in_c ? (void *)&c_type : &fortran_type));
}

void ompi_op_reduce(MPI_Op op, const void *in, struct ompi_buffer inout)
{
    struct ompi_buffer operands = ompi_buffer_of(in, inout.count, inout.type);
    if (op->language != OMPI_OP_PREDEFINED) {
        for (size_t done = 0, step; done < inout.count; done += step) {
            step = OPAL_MIN(inout.count - done, INT_MAX);
            call_user(op, ompi_buffer_slice(operands, done, step), ompi_buffer_slice(inout, done, step));
        }
    } else if (inout.type->dense_size && inout.type->kind != OMPI_KIND_SHORT_INT) {
        op->kernel[inout.type->kind](inout.base, in, ompi_buffer_bytes(inout), 1, 0, 0);
    } else {
        struct ompi_cursor writer, reader;
        ompi_buffer_cursor(inout, &writer);
        ompi_buffer_cursor(operands, &reader);
        ompi_cursor_combine(op->kernel[inout.type->kind], inout.type->kind, &writer, &reader,
                            ompi_buffer_bytes(inout));
    }
}
