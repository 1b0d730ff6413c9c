/* PMI's PMI_process_mapping: "(vector,(first node,nodes,ranks on each),...)", repeated until every rank has
 * a node. Hydra also writes a bare node number for one rank there, and "[...]x4" for four times over. */
#pragma once

#include <stdbool.h>

/* Gives each of `size` ranks its node. False if the text is no such mapping. */
bool opal_process_mapping_read(const char *mapping, int size, int *node_of);
