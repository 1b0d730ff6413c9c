/* Error classes, codes and their strings. The library's own codes are their classes; users may add more. */
#pragma once

#include "ompi/base/objects.h"
#include "opal/base/compiler.h"

/* The bindings define both: the caller's MPI_ERR_LASTCODE, after which the program's own codes start, and the
 * MPI_LASTUSEDCODE attribute. */
extern OPAL_HIDDEN const int ompi_last_error_code;
extern OPAL_HIDDEN int ompi_last_used_code;

/* Both fail with MPI_ERR_ARG on an unknown code. */
int ompi_error_class(int code, int *error_class);
int ompi_error_string(int code, char text[MPI_MAX_ERROR_STRING]);
/* "MPI_ERR_WIN" and the like; NULL unless the code is a predefined class. */
const char *ompi_error_name(int code);

int ompi_error_add_class(void);
int ompi_error_add_code(int error_class, int *code);
/* NULL removes the string. */
int ompi_error_set_string(int code, const char *text);
int ompi_error_remove(int code, bool is_class);
