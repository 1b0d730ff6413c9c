/* PMI's PMI_process_mapping: "(vector,(first node,nodes,ranks on each),...)", repeated until every rank has
 * a node. */
#pragma once

/* The lowest rank on the same node as `rank`, or -1 if the text is no such mapping. */
int opal_process_mapping_leader(const char *mapping, int rank);
