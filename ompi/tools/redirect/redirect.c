/* An auditor for the dynamic loader (see rtld-audit(7)): wherever a program asks for one of Open MPI's
 * libraries it gets Oriel's. Unlike LD_LIBRARY_PATH this beats an RPATH, and unlike LD_PRELOAD it keeps
 * the search order, so a PMPI tool stays in front. It uses no libc, which would be loaded a second time. */
#include "opal/base/compiler.h"

#include <link.h>
#include <linux/limits.h>

#define OWN_NAME "oriel/redirect.so"

static char path[PATH_MAX + 64];
static size_t folder_length;

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

static void find_folder_in(const char *list)
{
    for (size_t length = 0; *list && length < PATH_MAX; list++) {
        if (after(list, OWN_NAME)) {
            folder_length = length;
            return;
        }
        path[length] = *list;
        length = *list == ':' ? 0 : length + 1;
    }
}

__attribute__((constructor)) static void find_folder(int argc, char **argv, char **environment)
{
    (void)argc, (void)argv;
    for (; *environment; environment++)
        if (after(*environment, "LD_AUDIT="))
            find_folder_in(after(*environment, "LD_AUDIT="));
}

OPAL_EXPORT unsigned la_version(unsigned version)
{
    return OPAL_MIN(version, LAV_CURRENT);
}

OPAL_EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    static const char libraries[][40] = {"libmpi.so.40", "libmpi_mpifh.so.40",
                                         "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40",
                                         "libmpi_cxx.so.40"};
    (void)cookie;
    for (size_t i = 0; flag == LA_SER_ORIG && folder_length && i < OPAL_COUNT_OF(libraries); i++) {
        const char *rest = after(name, libraries[i]);
        if (!rest || *rest)
            continue;
        for (size_t at = 0; at < sizeof libraries[i]; at++)
            path[folder_length + at] = libraries[i][at];
        return path;
    }
    return (char *)name;
}
