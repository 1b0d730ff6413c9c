#include "opal/base/module.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

const char *opal_module_folder = OPAL_MODULE_DIR;

/* Modules lie beside libmpi.so, wherever that was moved; a static link has only the configured folder. */
void opal_module_path(const char *file, char path[PATH_MAX])
{
    Dl_info info;
    struct link_map *self = NULL;
    const char *slash = NULL;
    if (dladdr1((void *)opal_module_path, &info, (void **)&self, RTLD_DL_LINKMAP))
        slash = strrchr(self->l_name, '/');
    if (slash)
        snprintf(path, PATH_MAX, "%.*s/oriel/%s", (int)(slash - self->l_name), self->l_name, file);
    else
        snprintf(path, PATH_MAX, "%s/%s", opal_module_folder, file);
}

void *opal_module_load(const char *name, const char *symbol, char *error, size_t error_bytes)
{
    char file[NAME_MAX], path[PATH_MAX];
    snprintf(file, sizeof file, "%s.so", name);
    opal_module_path(file, path);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *found = module ? dlsym(module, symbol) : NULL;
    if (!found)
        snprintf(error, error_bytes, "%s", dlerror());
    return found;
}

void opal_keep_loaded(const void *function)
{
    Dl_info info;
    struct link_map *library = NULL;
    if (dladdr1(function, &info, (void **)&library, RTLD_DL_LINKMAP) && *library->l_name)
        dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
