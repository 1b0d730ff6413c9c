#include "opal/base/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

/* Modules lie beside libmpi.so, wherever that was moved; a static link has only the configured folder. */
static void find_module(const char *name, char path[PATH_MAX])
{
    Dl_info info;
    struct link_map *self = NULL;
    const char *slash = NULL;
    if (dladdr1((void *)find_module, &info, (void **)&self, RTLD_DL_LINKMAP))
        slash = strrchr(self->l_name, '/');
    if (slash)
        snprintf(path, PATH_MAX, "%.*s/oriel/%s.so", (int)(slash - self->l_name), self->l_name, name);
    else
        snprintf(path, PATH_MAX, "%s/%s.so", OPAL_MODULE_DIR, name);
}

void *opal_module_load(const char *name, const char *symbol, char *error, size_t error_bytes)
{
    char path[PATH_MAX];
    find_module(name, path);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *found = module ? dlsym(module, symbol) : NULL;
    if (!found)
        snprintf(error, error_bytes, "%s", dlerror());
    return found;
}
