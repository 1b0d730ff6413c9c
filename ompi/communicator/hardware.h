/* The machine, and where this process is bound, as the loadable module "hardware" finds out with hwloc. */
#pragma once

#include <sched.h>
#include <stdbool.h>

/* For each hwloc type name, the logical index of the one object of that type that holds the whole binding, or
 * -1 if there is none. With `or_first`, a process that is bound across several gets the first of them. */
typedef void ompi_hardware_locator(int count, const char *const types[], bool or_first, int indices[]);

/* Packages, NUMA nodes, L3 caches and cores. The kind that has the fewest objects comes first, so that a
 * domain lies within the one before it. */
#define OMPI_HARDWARE_DOMAINS 4

struct ompi_hardware_map {
    short domains[CPU_SETSIZE][OMPI_HARDWARE_DOMAINS]; /* for each processor; 0 if it lies in none */
};

/* Fills a map of zeroes, or returns false. */
typedef bool ompi_hardware_mapper(struct ompi_hardware_map *map);
