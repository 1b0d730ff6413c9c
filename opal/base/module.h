/* Loadable modules, which keep heavy libraries out of jobs that do not need them.
 *
 * A module cannot see libmpi's hidden symbols: it gets what it needs through a struct of pointers. */
#pragma once

#include <limits.h>
#include <stddef.h>

/* Where a static link looks for modules. */
extern const char *opal_module_folder;
/* The path of lib/oriel/FILE. */
void opal_module_path(const char *file, char path[PATH_MAX]);

/* Loads lib/oriel/NAME.so and returns its `symbol`, or NULL with the reason in `error`. */
void *opal_module_load(const char *name, const char *symbol, char *error, size_t error_bytes);

/* Makes dlclose leave the library that holds this function in place, because something will still call it. */
void opal_keep_loaded(const void *function);
