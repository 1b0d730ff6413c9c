#include "opal/pm/process_mapping.h"

#include <stdio.h>
#include <string.h>

enum { MOST_BLOCKS = 512 };

struct block {
    long first_node, nodes, ranks_each;
    long first_rank;
};

int opal_process_mapping_leader(const char *mapping, int rank)
{
    static const char opening[] = "(vector";
    struct block blocks[MOST_BLOCKS], *end = blocks;
    long period = 0;
    if (strncmp(mapping, opening, strlen(opening)) != 0)
        return -1;
    for (mapping += strlen(opening); *mapping != ')'; end++) {
        int length = 0;
        if (end == blocks + MOST_BLOCKS ||
            sscanf(mapping, ",(%7ld,%7ld,%7ld)%n", &end->first_node, &end->nodes, &end->ranks_each,
                   &length) != 3 ||
            !length || end->nodes < 1 || end->ranks_each < 1)
            return -1;
        mapping += length;
        end->first_rank = period;
        period += end->nodes * end->ranks_each;
    }
    if (end == blocks)
        return -1;

    const struct block *block = end - 1;
    while (block->first_rank > rank % period)
        block--;
    long node = block->first_node + (rank % period - block->first_rank) / block->ranks_each;
    for (block = blocks; node < block->first_node || node >= block->first_node + block->nodes;)
        block++;
    return (int)(block->first_rank + (node - block->first_node) * block->ranks_each);
}
