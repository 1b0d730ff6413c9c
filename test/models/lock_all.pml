/* ompi/mca/osc/base/lock_all.c on one node, where flags are allowed and forbidden any number of times. */
#include "words.pml"

bit flags_allowed;
#define ALLOWED_HERE flags_allowed

inline before_lock_all()
{
    skip
}

inline after_counting()
{
    if
    :: FOR_EACH(flagged[other] = 1); flags_allowed = 1
    :: skip
    fi
}

inline wait_out_flags()
{
    flags_allowed = 0;
    FOR_EACH(!holds_all[other]);
    flagged[target] = 0
}

#define acquire_exclusively acquire_near

#include "both_locks.pml"

init
{
    byte other;
    atomic { FOR_EACH(run rank(other)) }
}
