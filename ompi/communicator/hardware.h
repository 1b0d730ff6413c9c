/* Where this process is bound, as the loadable module "hardware" finds out with hwloc. */
#pragma once

#include <stdbool.h>

/* For each hwloc type name, the logical index of the one object of that type that holds the whole binding, or
 * -1 if there is none. With `or_first`, a process that is bound across several gets the first of them. */
typedef void ompi_hardware_locator(int count, const char *const types[], bool or_first, int indices[]);
