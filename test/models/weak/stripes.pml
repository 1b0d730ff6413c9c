/* ompi/mca/osc/stripes.h and opal/wait/hazard.h, with two stripes: every plain update is ordered against every
 * other update of its stripe. ../stripes.pml counts the calls of membarrier, and has the long updates. */
#define MODE(stripe) (stripe)
#define LOCK(stripe) (2 + (stripe))
#define WORD(stripe) (4 + (stripe))
#define PLAIN_UPDATE(stripe) (6 + (stripe))
#define HAZARD(rank) (8 + (rank))
#define LOCATIONS (8 + THREADS)
#include "memory.pml"

mtype = { node_fence, clearing_the_hazard, reading_hazards, reading_the_mode, going_back, spin_locking,
          spin_unlocking };

#define UNUSED 0
#define WORD_MODE 1
#define LOCK_MODE 2

#define lock(stripe) update_when(!NEWEST(LOCK(stripe)), LOCK(stripe), ORDER(spin_locking, ACQUIRE, RELAXED), 1)
#define unlock(stripe) store(LOCK(stripe), ORDER(spin_unlocking, RELEASE, RELAXED), 0)
#define clear_hazard() store(HAZARD(_pid), ORDER(clearing_the_hazard, RELEASE, RELAXED), 0)

inline update_atomically()
{
    atomic { plain_load(PLAIN_UPDATE(stripe)); update_when(true, WORD(stripe), SEQ_CST, 0) }
}

inline try_word()
{
    store(HAZARD(_pid), CONTINUING, 1 + stripe);
    load(MODE(stripe), ORDER(reading_the_mode, ACQUIRE, RELAXED), mode);
    if
    :: mode == WORD_MODE -> update_atomically()
    :: else
    fi;
    clear_hazard()
}

inline update_word()
{
    if
    :: update_when(NEWEST(MODE(stripe)) == UNUSED, MODE(stripe), SEQ_CST, WORD_MODE)
    :: true
    fi;
    try_word();
    if
    :: mode != WORD_MODE ->
        lock(stripe);
        update_atomically();
        if
        :: store(MODE(stripe), ORDER(going_back, RELEASE, RELAXED), WORD_MODE)
        :: true
        fi;
        unlock(stripe)
    :: else
    fi
}

/* Of the stripes from `first` to `last`. */
inline update_plainly()
{
    for (stripe : first .. last) {
        lock(stripe);
        load(MODE(stripe), ACQUIRE, mode);
        others = others | (mode != LOCK_MODE) << stripe
    };
    for (stripe : first .. last) {
        if
        :: others >> stripe & 1 ->
            update(MODE(stripe), SEQ_CST, LOCK_MODE, mode);
            changed = changed | (mode == WORD_MODE) << stripe
        :: else
        fi
    };
    if
    :: changed && WEAKEN == node_fence -> fence()
    :: changed && WEAKEN != node_fence -> membarrier()
    :: else
    fi;
    for (stripe : first .. last) {
        do
        :: changed >> stripe & 1 && other < THREADS ->
            await(HAZARD(other), ORDER(reading_hazards, ACQUIRE, RELAXED), != 1 + stripe);
            other++
        :: else -> other = 0; break
        od
    };
    for (stripe : first .. last) {
        atomic { plain_store(WORD(stripe), 0); leave_mark(PLAIN_UPDATE(stripe)) };
        unlock(stripe)
    }
}

active [THREADS] proctype rank()
{
    byte round, stripe, first, last, mode, others, changed, other;
    do
    :: round == ROUNDS -> break
    :: else ->
        if
        :: if
            :: stripe = 0
            :: stripe = 1
            fi;
            update_word()
        :: if
            :: last = 0
            :: last = 1
            :: atomic { first = 1; last = 1 }
            fi;
            update_plainly()
        fi;
        atomic { round++; stripe = 0; first = 0; last = 0; mode = 0; others = 0; changed = 0 }
    od
}
