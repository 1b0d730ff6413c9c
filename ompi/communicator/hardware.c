#include "ompi/communicator/hardware.h"

#include "opal/base/compiler.h"

#include <hwloc.h>

static int index_of_holder(hwloc_topology_t topology, hwloc_const_cpuset_t binding, const char *name,
                           bool or_first)
{
    hwloc_obj_type_t type;
    if (hwloc_type_sscanf(name, &type, NULL, 0) != 0)
        return -1;
    bool is_bound = !hwloc_bitmap_isincluded(hwloc_topology_get_allowed_cpuset(topology), binding);
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_obj_by_type(topology, type, object));)
        if (object->cpuset && (or_first && is_bound ? hwloc_bitmap_intersects(binding, object->cpuset)
                                                    : hwloc_bitmap_isincluded(binding, object->cpuset)))
            return object->logical_index;
    return -1;
}

OPAL_EXPORT ompi_hardware_locator ompi_hardware_locate;

void ompi_hardware_locate(int count, const char *const types[], bool or_first, int indices[])
{
    hwloc_topology_t topology;
    hwloc_cpuset_t binding = hwloc_bitmap_alloc();
    bool made = hwloc_topology_init(&topology) == 0;
    /* Ranks in different cgroups must still number the objects alike. */
    bool known =
        made && binding && hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) == 0 &&
        hwloc_topology_load(topology) == 0 && hwloc_get_cpubind(topology, binding, HWLOC_CPUBIND_THREAD) == 0;
    for (int i = 0; i < count; i++)
        indices[i] = known ? index_of_holder(topology, binding, types[i], or_first) : -1;
    hwloc_bitmap_free(binding);
    if (made)
        hwloc_topology_destroy(topology);
}
