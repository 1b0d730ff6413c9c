#include "ompi/mca/osc/base/region_tree.h"

uint32_t osc_tree_overlapping(const struct osc_tree_node *nodes, uint32_t at, uint64_t low, uint64_t high)
{
    while (at && (high <= nodes[at].start || nodes[at].end <= low))
        at = nodes[at].child[nodes[at].start < low];
    return at;
}

static uint64_t priority(const struct osc_tree_node *node)
{
    uint64_t mixed = node->start * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

void osc_tree_insert(struct osc_tree_node *nodes, uint32_t *link, uint32_t fresh)
{
    uint64_t start = nodes[fresh].start;
    while (*link && priority(&nodes[*link]) > priority(&nodes[fresh]))
        link = &nodes[*link].child[nodes[*link].start < start];
    /* What hung here is split around the new node. */
    uint32_t *side[2] = {&nodes[fresh].child[0], &nodes[fresh].child[1]};
    for (uint32_t at = *link; at;) {
        int above = nodes[at].start > start;
        *side[above] = at;
        side[above] = &nodes[at].child[!above];
        at = *side[above];
    }
    *side[0] = *side[1] = 0;
    *link = fresh;
}

uint32_t osc_tree_extract(struct osc_tree_node *nodes, uint32_t *link, uint64_t start)
{
    while (*link && nodes[*link].start != start)
        link = &nodes[*link].child[nodes[*link].start < start];
    uint32_t found = *link;
    if (!found)
        return 0;
    uint32_t side[2] = {nodes[found].child[0], nodes[found].child[1]};
    while (side[0] && side[1]) {
        int higher = priority(&nodes[side[1]]) > priority(&nodes[side[0]]);
        *link = side[higher];
        link = &nodes[*link].child[!higher];
        side[higher] = *link;
    }
    *link = side[0] | side[1];
    return found;
}
