#include "ompi/info/info.h"
#include "ompi/mpi/c/call.h"

#include <stdio.h>
#include <string.h>

static int check_object(MPI_Info info)
{
    return info == MPI_INFO_NULL ? ompi_fail(MPI_ERR_INFO, "info is MPI_INFO_NULL") : MPI_SUCCESS;
}

static int check_key(MPI_Info info, const char *key)
{
    if (!*key || strlen(key) >= ABI_MAX_INFO_KEY)
        return ompi_fail(MPI_ERR_INFO_KEY, "the key has %zu characters, but must have 1 to %d", strlen(key),
                         ABI_MAX_INFO_KEY - 1);
    return check_object(info);
}

static int api_info_create(MPI_Info *info)
{
    *info = ompi_info_new();
    return MPI_SUCCESS;
}

static int api_info_create_env(int argc, char **argv, MPI_Info *info)
{
    (void)argc;
    (void)argv;
    *info = ompi_info_new();
    ompi_runtime_describe(*info);
    return MPI_SUCCESS;
}

static int api_info_dup(MPI_Info info, MPI_Info *newinfo)
{
    int rc = check_object(info);
    if (rc == MPI_SUCCESS)
        *newinfo = ompi_info_dup(info);
    return rc;
}

static int api_info_free(MPI_Info *info)
{
    if (*info == MPI_INFO_NULL || *info == MPI_INFO_ENV)
        return ompi_fail(MPI_ERR_INFO, "MPI_INFO_NULL and MPI_INFO_ENV cannot be freed");
    ompi_info_free(*info);
    *info = MPI_INFO_NULL;
    return MPI_SUCCESS;
}

static int api_info_set(MPI_Info info, const char *key, const char *value)
{
    int rc = check_key(info, key);
    if (rc == MPI_SUCCESS && strlen(value) >= ABI_MAX_INFO_VAL)
        rc = ompi_fail(MPI_ERR_INFO_VALUE, "the value has %zu characters; the limit is %d", strlen(value),
                       ABI_MAX_INFO_VAL - 1);
    if (rc == MPI_SUCCESS)
        ompi_info_set(info, key, value);
    return rc;
}

static int api_info_delete(MPI_Info info, const char *key)
{
    int rc = check_key(info, key);
    if (rc == MPI_SUCCESS && !ompi_info_delete(info, key))
        rc = ompi_fail(MPI_ERR_INFO_NOKEY, "the info object has no key \"%s\"", key);
    return rc;
}

/* Copies what fits in `room` bytes, and stores the whole value's length if the key is there. */
static int look_up(MPI_Info info, const char *key, char *value, size_t room, int *length, int *flag)
{
    int rc = check_key(info, key);
    if (rc != MPI_SUCCESS)
        return rc;
    const char *found = ompi_info_get(info, key);
    *flag = found != NULL;
    if (found)
        *length = snprintf(value, room, "%s", found);
    return MPI_SUCCESS;
}

static int api_info_get(MPI_Info info, const char *key, int valuelen, char *value, int *flag)
{
    return look_up(info, key, value, OPAL_MIN(valuelen, ABI_MAX_INFO_VAL) + 1, &valuelen, flag);
}

static int api_info_get_string(MPI_Info info, const char *key, int *buflen, char *value, int *flag)
{
    int rc = ompi_check_count(*buflen, MPI_ERR_ARG, "buflen");
    if (rc == MPI_SUCCESS && *buflen > 0)
        rc = ompi_check_pointer(value, MPI_ERR_INFO_VALUE, "value");
    if (rc == MPI_SUCCESS)
        rc = look_up(info, key, value, *buflen, buflen, flag);
    if (rc == MPI_SUCCESS && *flag)
        ++*buflen;
    return rc;
}

static int api_info_get_valuelen(MPI_Info info, const char *key, int *valuelen, int *flag)
{
    return look_up(info, key, NULL, 0, valuelen, flag);
}

static int api_info_get_nkeys(MPI_Info info, int *nkeys)
{
    *nkeys = info->count;
    return check_object(info);
}

static int api_info_get_nthkey(MPI_Info info, int n, char *key)
{
    int rc = check_object(info);
    if (rc == MPI_SUCCESS && (n < 0 || n >= info->count))
        rc = ompi_fail(MPI_ERR_ARG, "n is %d, but the info object has %d keys", n, info->count);
    if (rc == MPI_SUCCESS)
        snprintf(key, ABI_MAX_INFO_KEY, "%s", info->entries[n].key);
    return rc;
}

static MPI_Fint api_info_c2f(MPI_Info info)
{
    return info ? info->f_handle : -1;
}

static MPI_Info api_info_f2c(MPI_Fint info)
{
    return ompi_info_f2c(info);
}

#include "ompi/mpi/c/info.gen.h"
