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

static void fill_map(hwloc_topology_t topology, hwloc_obj_type_t types[], struct ompi_hardware_map *map)
{
    /* One cache may span several NUMA nodes, or one NUMA node several packages. Cores stay last. */
    for (int i = 1; i < OMPI_HARDWARE_DOMAINS - 1; i++) {
        hwloc_obj_type_t type = types[i];
        int place = i, count = hwloc_get_nbobjs_by_type(topology, type);
        for (; place > 0 && hwloc_get_nbobjs_by_type(topology, types[place - 1]) > count; place--)
            types[place] = types[place - 1];
        types[place] = type;
    }
    for (int depth = 0; depth < OMPI_HARDWARE_DOMAINS; depth++)
        for (hwloc_obj_t object = NULL;
             (object = hwloc_get_next_obj_by_type(topology, types[depth], object));)
            for (int cpu = -1; (cpu = hwloc_bitmap_next(object->cpuset, cpu)) >= 0 && cpu < CPU_SETSIZE;)
                if (!map->domains[cpu][depth])
                    map->domains[cpu][depth] = (short)(object->logical_index + 1);
}

OPAL_EXPORT ompi_hardware_mapper ompi_hardware_read_map;

bool ompi_hardware_read_map(struct ompi_hardware_map *map)
{
    hwloc_obj_type_t types[] = {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_CORE};
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return false;
    /* That component would move this thread to each processor in turn. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    for (size_t i = 0; i < OPAL_COUNT_OF(types); i++)
        hwloc_topology_set_type_filter(topology, types[i], HWLOC_TYPE_FILTER_KEEP_ALL);
    /* The other ranks may be in cgroups of their own. */
    bool known = hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) == 0 &&
                 hwloc_topology_load(topology) == 0;
    if (known)
        fill_map(topology, types, map);
    hwloc_topology_destroy(topology);
    return known;
}
