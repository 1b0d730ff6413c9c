/* Attribute caching: keyvals, and the values that communicators, datatypes and windows hold under them. */
#pragma once

#include "ompi/base/objects.h"
#include "opal/base/compiler.h"

/* All zeroes is empty. */
struct ompi_attributes {
    struct ompi_attribute *newest;
};

/* These two run the user's callbacks. `to` starts empty, and if a copy fails it keeps what was copied
 * before; if a deletion fails, that attribute and the older ones stay. */
int ompi_attributes_copy(struct ompi_attributes *from, void *old_handle, struct ompi_attributes *to);
int ompi_attributes_delete_all(struct ompi_attributes *attributes, void *handle);

enum ompi_attribute_holder { OMPI_HOLDER_COMM, OMPI_HOLDER_TYPE, OMPI_HOLDER_WIN };

/* Who set a value, or wrote a keyval's callbacks: MPI-1's Fortran calls use default integers. */
enum ompi_language { OMPI_LANGUAGE_C, OMPI_LANGUAGE_FORTRAN, OMPI_LANGUAGE_FORTRAN_MPI1 };

struct ompi_attribute_value {
    enum ompi_language language;
    union {
        void *pointer;
        MPI_Aint address;
        MPI_Fint integer;
    };
};
/* As each language sees it. C sees what Fortran set as a pointer into `value`. */
void *ompi_attribute_for_c(struct ompi_attribute_value *value);
MPI_Aint ompi_attribute_for_fortran(const struct ompi_attribute_value *value);

typedef void ompi_callback(void);

struct ompi_keyval {
    enum ompi_attribute_holder holder;
    ompi_callback *copy, *destroy;           /* either may be NULL */
    struct ompi_attribute_value extra_state; /* its language is the callbacks' */
    MPI_Fint (*to_fortran)(void *handle);    /* for Fortran callbacks */
    ompi_to_handle *to_c;                    /* for C callbacks, as is the next */
    int (*error_from_c)(int code);
    int key, references;
    bool freed;
};

/* Copies `keyval` up to `error_from_c`, and returns the new key. */
int ompi_keyval_create(const struct ompi_keyval *keyval);
int ompi_keyval_free(enum ompi_attribute_holder holder, int key);

/* An object's attributes. All three calls refuse the predefined keys. */
struct ompi_attribute_owner {
    enum ompi_attribute_holder holder;
    struct ompi_attributes *attributes;
    void *handle;
};
int ompi_attribute_set(struct ompi_attribute_owner owner, int key, struct ompi_attribute_value value);
/* `*value` is NULL if none is set. */
int ompi_attribute_get(struct ompi_attribute_owner owner, int key, struct ompi_attribute_value **value);
int ompi_attribute_delete(struct ompi_attribute_owner owner, int key);
