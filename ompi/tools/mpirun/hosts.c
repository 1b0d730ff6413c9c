#include "ompi/tools/mpirun/mpirun.h"

void hosts_hand_over(struct options *options)
{
    if (!options->programs[0].ranks)
        options->programs[0].ranks = options->ranks_per_node;
}
