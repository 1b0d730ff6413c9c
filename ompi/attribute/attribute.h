/* Attribute caching: keyvals, and the values that communicators, datatypes and windows hold under them. */
#pragma once

#include "mpi.h"
#include "opal/base/compiler.h"

/* All zeroes is empty. */
struct ompi_attributes {
    struct ompi_attribute *newest;
};

/* These two run the user's callbacks. If a copy fails, `to` keeps what was copied before it; if a
 * deletion fails, that attribute and the older ones stay. */
int ompi_attributes_copy(struct ompi_attributes *from, void *old_handle, struct ompi_attributes *to,
                         void *new_handle);
int ompi_attributes_delete_all(struct ompi_attributes *attributes, void *handle);
