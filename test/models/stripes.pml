/* ompi/mca/osc/stripes.h: one stripe, whose word is updated by atomic instructions or under the lock.
 * The node fence makes memory sequentially consistent where it matters, so it is no step here. */
mtype = { UNUSED, WORD, LOCKED };

mtype mode = UNUSED;
bit lock, hazard[RANKS];
byte word, updates;

inline take_lock()
{
    atomic { !lock -> lock = 1 }
}

inline single()
{
    if
    :: atomic { mode == UNUSED -> mode = WORD }
    :: skip
    fi;
#ifdef BROKEN_LOOKS_BEFORE_HAZARD
    allowed = mode == WORD;
    hazard[_pid] = 1;
#else
    hazard[_pid] = 1;
    allowed = mode == WORD;
#endif
    if
    :: allowed -> atomic { word++; updates++ }; hazard[_pid] = 0
    :: else ->
        hazard[_pid] = 0;
        take_lock();
        atomic { word++; updates++ };
        if
        :: mode = WORD
        :: skip
        fi;
        lock = 0
    fi
}

inline bulk()
{
    take_lock();
    atomic { allowed = mode == WORD; mode = LOCKED };
#ifndef BROKEN_DOES_NOT_WAIT
    do
    :: allowed && other < RANKS -> !hazard[other]; other++
    :: else -> other = 0; break
    od;
#endif
    other = word;
    atomic { word = other + 1; updates++; other = 0; assert(word == updates) };
    lock = 0
}

active [RANKS] proctype rank()
{
    byte round, other;
    bit allowed;
    do
    :: round < ROUNDS ->
        if
        :: single()
        :: bulk()
        fi;
        atomic { allowed = 0; round++ }
    :: else -> break
    od
}
