/* PMI's PMI_process_mapping: "(vector,(first node,nodes,ranks on each),...)", repeated until every rank has
 * a node. Hydra also writes a bare node number for one rank there, and "[...]x4" for four times over. */
#pragma once

/* The lowest rank on the same node as `rank`, or -1 if the text is no such mapping. */
int opal_process_mapping_leader(const char *mapping, int rank);
