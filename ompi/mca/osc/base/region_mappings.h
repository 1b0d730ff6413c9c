/* A dynamic window's mappings of what its near peers have attached. Regions that lie close together share
 * one.
 *
 * Threads copy through these without a lock, so a mapping stays for as long as any attached region lies in
 * it. The others are found by marking and sweeping. All zeroes is empty. */
#pragma once

#include "opal/base/compiler.h"

#include <sys/queue.h>

struct osc_region_mappings {
    void *tree;
    LIST_HEAD(, osc_region_mapping) all;
    uint64_t bytes, bytes_after_sweep;
};

/* Where `offset` of the node's segment lies; NULL if it cannot be mapped. */
char *osc_region_mappings_get(struct osc_region_mappings *mappings, uint64_t offset, uint64_t bytes);

/* Whether they have grown enough to pay for a sweep. */
bool osc_region_mappings_need_sweep(const struct osc_region_mappings *mappings);
/* Keeps the mapping for these offsets, if there is one, through the next sweep. */
void osc_region_mappings_mark(struct osc_region_mappings *mappings, uint64_t offset, uint64_t bytes);
void osc_region_mappings_sweep(struct osc_region_mappings *mappings);

void osc_region_mappings_destroy(struct osc_region_mappings *mappings);
