#include "ompi/tools/mpirun/mpirun.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void prepend(const char *variable, const char *item, char separator)
{
    const char *list = getenv(variable);
    if (!list || !*list)
        setenv(variable, item, 1);
    else if (!strstr(list, item))
        putenv(formatted("%s=%s%c%s", variable, item, separator, list));
}

void redirect_libraries(void)
{
    char folder[PATH_MAX], module[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return;
    *strrchr(folder, '/') = '\0';
    char *beside_us = formatted("%s/%s/redirect.so", folder, MPIRUN_BIN_TO_MODULES);
    if (realpath(beside_us, module)) {
        prepend("LD_AUDIT", module, ':');
        /* Under an auditor glibc sizes static TLS before it has seen the program's libraries. */
        prepend("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=16384", ':');
        /* And when Valgrind asks it to clean up at exit, it frees blocks that malloc never gave out. */
        prepend("VALGRIND_OPTS", "--run-libc-freeres=no", ' ');
    }
    free(beside_us);
}
