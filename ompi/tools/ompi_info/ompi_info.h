/* ompi_info's parts: what Oriel is and how it is set, for people and for scripts; and --which. */
#pragma once

#include "ompi/tools/redirect/binary.h"
#include "ompi/tools/redirect/linkage.h"
#include "opal/param/param.h"

/* listing.c: a parameter is listed if its name begins with `prefix`. */
void listing_print_build(void);
void listing_print_parameters(const char *prefix);
const char *listing_value_of(const struct opal_param_row *row);

/* parsable.c: the same, in Open MPI's lines of fields between colons. */
void parsable_print_version(void);
void parsable_print_build(void);
void parsable_print_parameters(const char *prefix);

/* subject.c: the file that decides which MPI a command gets. */
struct subject {
    char *path; /* the program, or a script's interpreter */
    struct binary binary;
    bool is_python;
};
/* Refuses a name that leads to no readable file. */
struct subject subject_find(const char *name);
/* What an `import mpi4py.MPI` would load, in our present environment. */
struct python_answer {
    char *module;  /* NULL if there is none */
    char *library; /* the MPI library that mpi4py opens first to choose its module, if it does */
    char *failure;
};
struct python_answer subject_ask_python(const struct subject *subject);

/* which.c: says which MPI the program would get, and returns the exit status. */
int which_explain(const char *name);
