#include "ompi/tools/redirect/variables.h"

#include "ompi/tools/mpirun/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *redirect_module(void)
{
    static char *module;
    char folder[PATH_MAX];
    if (module || !realpath("/proc/self/exe", folder))
        return module;
    *strrchr(folder, '/') = '\0';
    char *beside_us = formatted("%s/%s/redirect.so", folder, MPIRUN_BIN_TO_MODULES);
    module = realpath(beside_us, NULL);
    free(beside_us);
    return module;
}

char *redirect_added_to(char *setting)
{
    const struct {
        const char *name, *item, *separator;
    } parts[] = {
        {"LD_AUDIT=", redirect_module(), ":"},
        /* Under an auditor glibc sizes static TLS before it has seen the program's libraries. */
        {"GLIBC_TUNABLES=", REDIRECT_TLS_ROOM "16384", ":"},
        /* And when Valgrind asks it to clean up at exit, it frees blocks that malloc never gave out. */
        {"VALGRIND_OPTS=", "--run-libc-freeres=no", " "}};
    for (size_t i = 0; redirect_module() && i < OPAL_COUNT_OF(parts); i++) {
        size_t length = strlen(parts[i].name);
        if (strncmp(setting, parts[i].name, length) == 0 && !strstr(setting, parts[i].item))
            return formatted("%s%s%s%s", parts[i].name, parts[i].item,
                             setting[length] ? parts[i].separator : "", setting + length);
    }
    return setting;
}

/* A module may have set another installation's, or ours under another path. */
void redirect_turn_off(void)
{
    char *list = formatted("%s", getenv("LD_AUDIT") ?: ""), *kept = formatted("%s", list), *end = kept;
    *end = '\0';
    for (char *rest = list, *entry; (entry = strsep(&rest, ":"));)
        if (*entry && !strstr(entry, REDIRECT_MODULE))
            end = stpcpy(stpcpy(end, end == kept ? "" : ":"), entry);
    if (*kept)
        setenv("LD_AUDIT", kept, true);
    else
        unsetenv("LD_AUDIT");
    free(kept);
    free(list);
}

void redirect_turn_on(void)
{
    static const char *const names[] = {"LD_AUDIT", "GLIBC_TUNABLES", "VALGRIND_OPTS"};
    if (!redirect_module())
        return;
    redirect_turn_off();
    for (size_t i = 0; i < OPAL_COUNT_OF(names); i++) {
        char *setting = formatted("%s=%s", names[i], getenv(names[i]) ?: "");
        char *changed = redirect_added_to(setting);
        putenv(changed);
        if (changed != setting)
            free(setting);
    }
}
