/* ompi/mca/osc/lock_word.h, with the waits and wake-ups of ompi/mca/osc/base/passive.c.
 * A load followed by a compare-and-swap that succeeds is one step; one that fails only tries again. */
#include "bell.pml"

byte readers, claim, clock;
bit writer, sleepers;
bit waiting[RANKS];
Bell doorbell[RANKS];
byte reading, writing; /* who believes that they hold the lock */

#define OUR_TURN (!claim || (since && claim >= since))
#ifdef BROKEN_WRITER_IGNORES_READERS
#define FREE (!writer)
#else
#define FREE (!writer && !(exclusive && readers))
#endif

inline wake_waiters()
{
    do
    :: other < RANKS ->
        if
        :: waiting[other] -> ring(doorbell[other])
        :: else
        fi;
        other++
    :: else -> other = 0; break
    od
}

inline try_lock()
{
    atomic {
        if
        :: OUR_TURN && FREE ->
            ends_claim = since && claim == since;
            if
            :: ends_claim -> claim = 0; sleepers = 0
            :: else
            fi;
            if
            :: exclusive -> writer = 1; writing++
            :: else -> readers++; reading++
            fi;
            assert(writing == 0 || (writing == 1 && reading == 0));
            taken = 1
        :: since && !(OUR_TURN && FREE) ->
            claim = (OUR_TURN -> since : claim);
            sleepers = 1
        :: else
        fi
    }
}

inline acquire()
{
    try_lock();
    if
    :: taken
    :: else ->
        /* Two waits may begin in the same microsecond. */
        atomic {
            if
            :: clock++
            :: clock
            fi;
            began = clock
        };
        waiting[_pid] = 1;
        /* Patient attempts change nothing unless they succeed, so one stands for them all. */
        try_lock();
        since = began;
        do
        :: taken -> break
        :: else ->
            arm(doorbell[_pid], seen);
            try_lock();
            if
            :: taken
            :: else -> sleep(doorbell[_pid], seen)
            fi
        od
    fi;
#ifndef BROKEN_CLAIM_ENDS_SILENTLY
    if
    :: ends_claim -> wake_waiters()
    :: else
    fi;
#endif
    atomic { waiting[_pid] = 0; since = 0; began = 0; seen = 0; taken = 0; ends_claim = 0 }
}

inline release()
{
    atomic {
        if
        :: exclusive -> writer = 0; writing--
        :: else -> readers--; reading--
        fi;
        must_wake = sleepers
    };
    if
    :: must_wake ->
        must_wake = 0;
#ifdef BROKEN_WAKES_BEFORE_CLEARING
        wake_waiters();
        sleepers = 0
#else
        sleepers = 0;
        wake_waiters()
#endif
    :: else
    fi
}

active [RANKS] proctype rank()
{
    byte round, since, began, seen, other;
    bit exclusive, taken, ends_claim, must_wake;
    do
    :: round < ROUNDS ->
        if
        :: exclusive = 1
        :: exclusive = 0
        fi;
        acquire();
        release();
        round++
    :: else -> break
    od
}
