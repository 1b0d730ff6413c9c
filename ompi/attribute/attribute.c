#include "ompi/attribute/attribute.h"

#include "ompi/errhandler/callback.h"
#include "opal/base/fatal.h"
#include "opal/base/handles.h"

#include <stdlib.h>

/* Above the predefined keys of every binary interface. */
enum { FIRST_USER_KEY = 1024 };

struct ompi_attribute {
    struct ompi_attribute *older;
    struct ompi_keyval *keyval;
    struct ompi_attribute_value value;
};

typedef int c_copy(void *handle, int key, void *extra_state, void *in, void *out, int *keep);
typedef int c_destroy(void *handle, int key, void *value, void *extra_state);
typedef void fortran_copy(MPI_Fint *handle, MPI_Fint *key, void *extra_state, void *in, void *out,
                          MPI_Fint *keep, MPI_Fint *error);
typedef void fortran_destroy(MPI_Fint *handle, MPI_Fint *key, void *value, void *extra_state,
                             MPI_Fint *error);

static struct opal_handles keyvals;

void *ompi_attribute_for_c(struct ompi_attribute_value *value)
{
    return value->language == OMPI_LANGUAGE_C ? value->pointer : &value->address;
}

MPI_Aint ompi_attribute_for_fortran(const struct ompi_attribute_value *value)
{
    return value->language == OMPI_LANGUAGE_FORTRAN_MPI1 ? value->integer : value->address;
}

static struct ompi_attribute_value in_fortran(enum ompi_language language,
                                              const struct ompi_attribute_value *value)
{
    struct ompi_attribute_value result = {language, .address = ompi_attribute_for_fortran(value)};
    if (language == OMPI_LANGUAGE_FORTRAN_MPI1)
        result.integer = (MPI_Fint)result.address;
    return result;
}

static int callback_outcome(int rc, const char *which, int key)
{
    return rc == MPI_SUCCESS ? rc : ompi_fail(rc, "the %s callback of keyval %d returned %d", which, key, rc);
}

static int run_copy(struct ompi_attribute *attribute, void *handle, struct ompi_attribute_value *copy,
                    int *keep)
{
    struct ompi_keyval *keyval = attribute->keyval;
    int rc = MPI_SUCCESS, key = keyval->key;
    *copy = (struct ompi_attribute_value){.language = keyval->extra_state.language};
    if (!keyval->copy)
        return MPI_SUCCESS;
    if (copy->language == OMPI_LANGUAGE_C) {
        void *original = ompi_attribute_for_c(&attribute->value);
        void *c_handle = keyval->to_c(handle);
        OMPI_CALL_BACK(rc = ((c_copy *)keyval->copy)(c_handle, key, keyval->extra_state.pointer, original,
                                                     &copy->pointer, keep));
        rc = keyval->error_from_c(rc);
        /* A pointer into a Fortran attribute would dangle once that is deleted. */
        if (copy->pointer == original)
            *copy = attribute->value;
    } else {
        MPI_Fint f_handle = keyval->to_fortran(handle);
        struct ompi_attribute_value original = in_fortran(copy->language, &attribute->value);
        OMPI_CALL_BACK(((fortran_copy *)keyval->copy)(&f_handle, &key, &keyval->extra_state.address,
                                                      &original.address, &copy->address, keep, &rc));
    }
    return callback_outcome(rc, "copy", keyval->key);
}

static int run_destroy(struct ompi_attribute *attribute, void *handle)
{
    struct ompi_keyval *keyval = attribute->keyval;
    int rc = MPI_SUCCESS, key = keyval->key;
    if (!keyval->destroy)
        return MPI_SUCCESS;
    if (keyval->extra_state.language == OMPI_LANGUAGE_C) {
        void *value = ompi_attribute_for_c(&attribute->value);
        void *c_handle = keyval->to_c(handle);
        OMPI_CALL_BACK(rc =
                           ((c_destroy *)keyval->destroy)(c_handle, key, value, keyval->extra_state.pointer));
        rc = keyval->error_from_c(rc);
    } else {
        MPI_Fint f_handle = keyval->to_fortran(handle);
        struct ompi_attribute_value value = in_fortran(keyval->extra_state.language, &attribute->value);
        OMPI_CALL_BACK(((fortran_destroy *)keyval->destroy)(&f_handle, &key, &value.address,
                                                            &keyval->extra_state.address, &rc));
    }
    return callback_outcome(rc, "delete", keyval->key);
}

int ompi_keyval_create(const struct ompi_keyval *keyval)
{
    struct ompi_keyval *created = opal_malloc(sizeof *created);
    *created = *keyval;
    created->references = 1;
    created->freed = false;
    created->key = FIRST_USER_KEY + opal_handles_add(&keyvals, created);
    return created->key;
}

static void release(struct ompi_keyval *keyval)
{
    if (--keyval->references == 0) {
        opal_handles_set(&keyvals, keyval->key - FIRST_USER_KEY, NULL);
        free(keyval);
    }
}

/* Says why, when it returns NULL. */
static struct ompi_keyval *find_keyval(enum ompi_attribute_holder holder, int key)
{
    static const char *const holders[] = {"communicators", "datatypes", "windows"};
    struct ompi_keyval *keyval =
        key < FIRST_USER_KEY ? NULL : opal_handles_get(&keyvals, key - FIRST_USER_KEY);
    if (keyval && keyval->holder == holder)
        return keyval;
    ompi_fail(MPI_ERR_KEYVAL, "%d is not a keyval that the program created for %s", key, holders[holder]);
    return NULL;
}

int ompi_keyval_free(enum ompi_attribute_holder holder, int key)
{
    struct ompi_keyval *keyval = find_keyval(holder, key);
    if (!keyval)
        return MPI_ERR_KEYVAL;
    /* Libraries free a keyval from its delete callback, which runs once for each attribute. */
    if (keyval->freed)
        return MPI_SUCCESS;
    keyval->freed = true;
    release(keyval);
    return MPI_SUCCESS;
}

static struct ompi_attribute **link_to(struct ompi_attributes *attributes, const struct ompi_keyval *keyval)
{
    struct ompi_attribute **link = &attributes->newest;
    while (*link && (*link)->keyval != keyval)
        link = &(*link)->older;
    return link;
}

/* Returns the link after the new attribute. */
static struct ompi_attribute **insert(struct ompi_attribute **link, struct ompi_keyval *keyval,
                                      struct ompi_attribute_value value)
{
    struct ompi_attribute *attribute = opal_malloc(sizeof *attribute);
    *attribute = (struct ompi_attribute){*link, keyval, value};
    keyval->references++;
    *link = attribute;
    return &attribute->older;
}

static void discard(struct ompi_attribute *attribute)
{
    release(attribute->keyval);
    free(attribute);
}

/* The callback or another thread may change the list meanwhile, so the attribute leaves it first. */
static int delete_at(struct ompi_attribute **link, struct ompi_attributes *attributes, void *handle)
{
    struct ompi_attribute *attribute = *link;
    *link = attribute->older;
    int rc = run_destroy(attribute, handle);
    if (rc != MPI_SUCCESS) {
        attribute->older = attributes->newest;
        attributes->newest = attribute;
        return rc;
    }
    discard(attribute);
    return MPI_SUCCESS;
}

int ompi_attribute_set(struct ompi_attribute_owner owner, int key, struct ompi_attribute_value value)
{
    struct ompi_keyval *keyval = find_keyval(owner.holder, key);
    if (!keyval)
        return MPI_ERR_KEYVAL;
    keyval->references++;
    int rc = MPI_SUCCESS;
    /* Another thread may set the key while the callback runs. */
    for (struct ompi_attribute **link; rc == MPI_SUCCESS && *(link = link_to(owner.attributes, keyval));)
        rc = delete_at(link, owner.attributes, owner.handle);
    if (rc == MPI_SUCCESS)
        insert(&owner.attributes->newest, keyval, value);
    release(keyval);
    return rc;
}

int ompi_attribute_get(struct ompi_attribute_owner owner, int key, struct ompi_attribute_value **value)
{
    const struct ompi_keyval *keyval = find_keyval(owner.holder, key);
    if (!keyval)
        return MPI_ERR_KEYVAL;
    struct ompi_attribute *attribute = *link_to(owner.attributes, keyval);
    *value = attribute ? &attribute->value : NULL;
    return MPI_SUCCESS;
}

int ompi_attribute_delete(struct ompi_attribute_owner owner, int key)
{
    const struct ompi_keyval *keyval = find_keyval(owner.holder, key);
    if (!keyval)
        return MPI_ERR_KEYVAL;
    struct ompi_attribute **link = link_to(owner.attributes, keyval);
    return *link ? delete_at(link, owner.attributes, owner.handle) : MPI_SUCCESS;
}

/* The callbacks may change `from`, so they work from a list of its keyvals and on copies of its entries. */
int ompi_attributes_copy(struct ompi_attributes *from, void *old_handle, struct ompi_attributes *to)
{
    struct ompi_attributes pending = {0};
    struct ompi_attribute **end = &pending.newest;
    for (const struct ompi_attribute *attribute = from->newest; attribute; attribute = attribute->older)
        end = insert(end, attribute->keyval, attribute->value);

    int rc = MPI_SUCCESS;
    end = &to->newest;
    for (struct ompi_attribute *next; (next = pending.newest); discard(next)) {
        pending.newest = next->older;
        const struct ompi_attribute *current = *link_to(from, next->keyval);
        if (!current || rc != MPI_SUCCESS)
            continue;
        struct ompi_attribute_value copy;
        int keep = false;
        next->value = current->value;
        rc = run_copy(next, old_handle, &copy, &keep);
        if (rc == MPI_SUCCESS && keep)
            end = insert(end, next->keyval, copy);
    }
    return rc;
}

int ompi_attributes_delete_all(struct ompi_attributes *attributes, void *handle)
{
    int rc = MPI_SUCCESS;
    while (attributes->newest && rc == MPI_SUCCESS)
        rc = delete_at(&attributes->newest, attributes, handle);
    return rc;
}
