/* A lock word and a flag for each rank, and how a near origin wins a word exclusively. */
#include "each.pml"

byte readers[RANKS];
bit writer[RANKS], flagged[RANKS], holds_all[RANKS];

#define IS_FREE(rank) (!writer[rank] && !readers[rank])

inline acquire_near()
{
    atomic { IS_FREE(target) -> writer[target] = 1 };
    if
    :: flagged[target] -> wait_out_flags()
    :: else
    fi
}
