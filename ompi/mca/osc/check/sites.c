#include "ompi/mca/osc/check/sites.h"

#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"
#include "opal/base/stack.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS 1021

struct known {
    const void *address;
    const char *call;
    struct check_site *site;
    bool inside_mpi;
    struct known *next;
};

static struct known *buckets[BUCKETS];
static uint32_t site_count;

static char *copy_of(const char *text)
{
    return memcpy(opal_malloc(strlen(text) + 1), text, strlen(text) + 1);
}

struct check_site *check_site_new(const char *call, const char *file, uint64_t offset)
{
    struct check_site *site = opal_calloc(1, sizeof *site);
    site->offset = offset;
    site->file = copy_of(file);
    snprintf(site->call, sizeof site->call, "%s", call);
    return site;
}

static struct known *look_up(const void *address, const char *call)
{
    struct known **bucket = &buckets[(uintptr_t)address % BUCKETS], *known = *bucket;
    while (known && (known->address != address || known->call != call))
        known = known->next;
    if (known)
        return known;
    Dl_info about;
    struct link_map *object = NULL;
    dladdr1(address, &about, (void **)&object, RTLD_DL_LINKMAP);
    char *file = realpath(object && *object->l_name ? object->l_name : "/proc/self/exe", NULL);
    known = opal_malloc(sizeof *known);
    /* One byte back is inside the call. */
    *known = (struct known){
        address, call,
        check_site_new(call, file ? file : "", (uintptr_t)address - 1 - (object ? object->l_addr : 0)),
        file && (strstr(file, "/libmpi.so") || strstr(file, "/libmpi_")), *bucket};
    known->site->id = site_count++;
    free(file);
    return *bucket = known;
}

struct check_site *check_site_at(const void *return_address, const char *call)
{
    return look_up(return_address, call)->site;
}

struct check_site *check_site_of_call(void)
{
    struct known *known = look_up(ompi_call.return_address, ompi_call.name);
    if (!known->inside_mpi)
        return known->site;
    /* A Fortran binding made the call. */
    void *frames[24];
    int count = backtrace(frames, OPAL_COUNT_OF(frames)), at = 0;
    while (at < count && frames[at] != ompi_call.return_address)
        at++;
    while (known->inside_mpi && ++at < count)
        known = look_up(frames[at], ompi_call.name);
    return known->site;
}

const char *check_site_location(struct check_site *site)
{
    if (site->location)
        return site->location;
    char frame[PATH_MAX + 32];
    snprintf(frame, sizeof frame, "%#llx\t%s\n", (unsigned long long)site->offset, site->file);
    return site->location = copy_of(opal_stack_location(opal_stack_of(frame)));
}
