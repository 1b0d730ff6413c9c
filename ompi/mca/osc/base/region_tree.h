/* A search tree of disjoint address ranges in one array, so that other ranks can read it wherever they have
 * mapped it. It is a treap whose priorities are hashes of the addresses. Links are indices; 0 is none. */
#pragma once

#include "opal/base/compiler.h"

struct osc_tree_node {
    uint64_t start, end;
    uint64_t segment_offset;           /* of `shared_start`; 0 for private memory */
    uint64_t shared_start, shared_end; /* may lie a little outside, or inside, if its pages have moved */
    int64_t xpmem_segment;             /* of private memory that can be mapped by that; else 0 */
    bool moved;
    uint32_t child[2];
};

/* Any node under `at` that overlaps `low` up to `high`. */
uint32_t osc_tree_overlapping(const struct osc_tree_node *nodes, uint32_t at, uint64_t low, uint64_t high);
void osc_tree_insert(struct osc_tree_node *nodes, uint32_t *link, uint32_t fresh);
/* Returns the node that started at `start`, or 0. */
uint32_t osc_tree_extract(struct osc_tree_node *nodes, uint32_t *link, uint64_t start);
