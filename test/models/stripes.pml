/* ompi/mca/osc/stripes.h: two stripes, whose words are updated by atomic instructions or under the locks.
 * The node fence makes memory sequentially consistent where it matters, so here it is only counted. */
mtype = { UNUSED, WORD, LOCKED };

mtype mode[2] = UNUSED;
bit lock[2];
byte hazard[RANKS]; /* a stripe plus one */
byte word[2], updates[2], long_updates[2];

inline take_lock(which)
{
    atomic { !lock[which] -> lock[which] = 1 }
}

inline single()
{
    if
    :: atomic { mode[stripe] == UNUSED -> mode[stripe] = WORD }
    :: skip
    fi;
#ifdef BROKEN_LOOKS_BEFORE_HAZARD
    allowed = mode[stripe] == WORD;
    hazard[_pid] = stripe + 1;
#else
    hazard[_pid] = stripe + 1;
    allowed = mode[stripe] == WORD;
#endif
    if
    :: allowed -> atomic { word[stripe]++; updates[stripe]++ }; hazard[_pid] = 0
    :: else ->
        hazard[_pid] = 0;
        take_lock(stripe);
        atomic { word[stripe]++; updates[stripe]++ };
        if
#ifdef BROKEN_GOES_BACK_DURING_UPDATE
        :: mode[stripe] = WORD
#else
        :: !long_updates[stripe] -> mode[stripe] = WORD
#endif
        :: skip
        fi;
        lock[stripe] = 0
    fi
}

inline wait_out(which)
{
#ifndef BROKEN_DOES_NOT_WAIT
    do
    :: changed[which] && other < RANKS -> hazard[other] != which + 1; other++
    :: else -> atomic { other = 0; changed[which] = 0 }; break
    od
#else
    changed[which] = 0
#endif
}

inline change_mode(which)
{
    atomic { changed[which] = mode[which] == WORD; mode[which] = LOCKED }
}

inline count_fence()
{
    atomic { fences = fences + (changed[0] || changed[1]); assert(fences <= 1) }
}

/* ompi_osc_lock_stripes */
inline lock_both()
{
    take_lock(0);
    take_lock(1);
    change_mode(0);
    change_mode(1);
    count_fence();
#ifdef BROKEN_LETS_GO_BEFORE_WAITING
    lock[0] = 0;
    lock[1] = 0;
#endif
    wait_out(0);
    wait_out(1);
#ifdef BROKEN_LETS_GO_BEFORE_WAITING
    take_lock(0);
    take_lock(1);
#endif
}

inline update_plainly(which)
{
    other = word[which];
    atomic { word[which] = other + 1; updates[which]++; other = 0; assert(word[which] == updates[which]) };
    lock[which] = 0
}

/* ompi_osc_lock_some, and the update of that part. */
inline update_part()
{
    take_lock(stripe);
    if
    :: atomic { mode[stripe] != WORD -> mode[stripe] = LOCKED }
    :: mode[stripe] == WORD ->
        lock[stripe] = 0;
        lock_both();
        atomic { long_updates[0]++; long_updates[1]++; kept++ };
        lock[1 - stripe] = 0
    fi;
    update_plainly(stripe)
}

active [RANKS] proctype rank()
{
    byte round, other, fences, kept;
    bit stripe, allowed, changed[2];
    do
    :: round < ROUNDS ->
        atomic { if :: stripe = 0 :: stripe = 1 fi };
        if
        :: single()
        :: stripe == 0 -> lock_both(); update_plainly(0); update_plainly(1)
        :: update_part();
           stripe = 1 - stripe;
           update_part();
           atomic { long_updates[0] = long_updates[0] - kept; long_updates[1] = long_updates[1] - kept }
        fi;
        atomic { stripe = 0; allowed = 0; fences = 0; kept = 0; round++ }
    :: else -> break
    od
}
