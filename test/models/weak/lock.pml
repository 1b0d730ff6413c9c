/* ompi/mca/osc/lock_word.h and the waits of sm/synchronize.c: what a holder does to the window is ordered
 * against every holder that it excludes, and no wake-up is lost. A lower rank's claim is the older here;
 * ../lock.pml checks the claims themselves. */
#define WORD 0
#define SLEEPERS 1
#define WINDOW 2
#define HAS_READ(rank) (3 + (rank))
#define BELL(rank) (3 + THREADS + 2 * (rank))
#define LOCATIONS (3 + 3 * THREADS)
#include "memory.pml"
#include "bell.pml"
#include "sleepers.pml"
#include "window.pml"

mtype = { locking, unlocking };

#define WRITER 4
#define HOLDERS 7
#define HAS_SLEEPERS 8
#define CLAIM(word) ((word) >> 4)
#define HOLDER (exclusive -> WRITER : 1)
#define OUR_TURN (!CLAIM(word) || (since && CLAIM(word) >= since))
#define ENDS_CLAIM (since && CLAIM(word) == since)
#define MARKED ((OUR_TURN -> (word & 15 | since << 4) : word) | HAS_SLEEPERS)

inline try_lock()
{
    do
    :: load(WORD, ORDER(locking, SEQ_CST, RELAXED), word);
        if
        :: OUR_TURN && !(word & (exclusive -> HOLDERS : WRITER)) ->
            compare_and_swap(WORD, ORDER(locking, SEQ_CST, RELEASE), word,
                             (ENDS_CLAIM -> word & HOLDERS : word) + HOLDER, taken);
            if
            :: taken && ENDS_CLAIM -> wake_sleepers(); break
            :: taken && !ENDS_CLAIM -> break
            :: else
            fi
        :: else ->
            if
            :: !since || MARKED == word -> break
            :: else -> compare_and_swap(WORD, SEQ_CST, word, MARKED, seen)
            fi;
            if
            :: seen -> seen = 0; break
            :: else
            fi
        fi
    od;
    word = 0
}

active [THREADS] proctype rank()
{
    byte round, word, since, rings, seen, bits, other;
    bit exclusive, taken;
    do
    :: round == ROUNDS -> break
    :: else ->
        if
        :: exclusive = 1
        :: exclusive = 0
        fi;
        do
        :: since -> arm(BELL(_pid)); join_sleepers(); try_lock();
            if
            :: taken -> break
            :: else -> sleep(BELL(_pid))
            fi
        :: else -> try_lock();
            if
            :: taken -> break
            :: else -> since = 1 + _pid
            fi
        od;
        atomic { use_window(exclusive); since = 0; rings = 0; taken = 0 };
        update(WORD, ORDER(unlocking, SEQ_CST, ACQUIRE), NEWEST(WORD) - HOLDER, word);
        fence();
        if
        :: word & HAS_SLEEPERS ->
            update_when(true, WORD, ORDER(unlocking, SEQ_CST, ACQUIRE), NEWEST(WORD) & ~HAS_SLEEPERS);
            wake_sleepers()
        :: else
        fi;
        atomic { word = 0; exclusive = 0; round++ }
    od
}
