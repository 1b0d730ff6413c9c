/* Where this process is bound, as the loadable module "hardware" finds out with hwloc. */
#pragma once

/* For each hwloc type name, the logical index of the one object of that type that holds the whole
 * binding, or -1 if there is none. */
typedef void ompi_hardware_locator(int count, const char *const types[], int indices[]);
