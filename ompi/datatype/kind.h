/* Kinds: one for each machine representation and class of operations that a basic type can have. */
#pragma once

#include "opal/base/compiler.h"

enum ompi_kind {
    OMPI_KIND_NONE, /* mixed or empty */
    OMPI_KIND_INT8,
    OMPI_KIND_UINT8,
    OMPI_KIND_INT16,
    OMPI_KIND_UINT16,
    OMPI_KIND_INT32,
    OMPI_KIND_UINT32,
    OMPI_KIND_INT64,
    OMPI_KIND_UINT64,
    /* Fortran's */
    OMPI_KIND_INTEGER8,
    OMPI_KIND_INTEGER16,
    OMPI_KIND_INTEGER32,
    OMPI_KIND_INTEGER64,
    OMPI_KIND_LOGICAL8,
    OMPI_KIND_LOGICAL32,
    OMPI_KIND_INTEGER128,
    OMPI_KIND_BYTE, /* the last that compare-and-swap takes */
    OMPI_KIND_TEXT8,
    OMPI_KIND_TEXT32,
    OMPI_KIND_HALF,
    OMPI_KIND_FLOAT,
    OMPI_KIND_DOUBLE,
    OMPI_KIND_LONG_DOUBLE,
    OMPI_KIND_QUAD,
    OMPI_KIND_HALF_COMPLEX,
    OMPI_KIND_FLOAT_COMPLEX,
    OMPI_KIND_DOUBLE_COMPLEX,
    OMPI_KIND_LONG_DOUBLE_COMPLEX,
    OMPI_KIND_QUAD_COMPLEX,
    OMPI_KIND_SHORT_INT,
    OMPI_KIND_2INT,
    OMPI_KIND_LONG_INT,
    OMPI_KIND_FLOAT_INT,
    OMPI_KIND_DOUBLE_INT,
    OMPI_KIND_LONG_DOUBLE_INT,
    OMPI_KIND_2FLOAT,
    OMPI_KIND_2DOUBLE,
    OMPI_KIND_2FLOAT_COMPLEX,
    OMPI_KIND_2DOUBLE_COMPLEX,
    OMPI_KINDS
};

/* The most bytes that compare-and-swap takes. */
#define OMPI_LARGEST_SWAP 16

/* The packed size of one element. */
extern OPAL_HIDDEN const uint8_t ompi_kind_size[OMPI_KINDS];
