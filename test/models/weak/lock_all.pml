/* ompi/mca/osc/lock_all_flag.h and base/lock_all.c, for one target. Rank 0 locks it exclusively, and the others
 * take MPI_Win_lock_all, by their flags or counted. With SPANS_NODES both sides fence, and nobody needs
 * membarrier. ../lock_all.pml and ../flag_tree.pml have several targets. */
#define WORD 0
#define SLEEPERS 1
#define WINDOW 2
#define ALLOWED 3
#define BELL(rank) 4
#define HOLDS_ALL(rank) (6 + (rank) - 1)
#define HAS_READ(rank) (5 + THREADS + (rank))
#define LOCATIONS (5 + 2 * THREADS)
#include "memory.pml"
#include "bell.pml"
#include "sleepers.pml"
#include "window.pml"

mtype = { node_fence, flag_fence, lowering, reading_allowed, allowing };

#define WRITER 4
#define HOLDERS 7
#define FLAGGED 8

active proctype writer()
{
    byte round, rings, seen, holder;
    do
    :: round == ROUNDS -> break
    :: else ->
        update_when(!(NEWEST(WORD) & HOLDERS), WORD, SEQ_CST, NEWEST(WORD) + WRITER);
        load(WORD, SEQ_CST, seen);
        if
        :: seen & FLAGGED ->
            update_when(true, ALLOWED, SEQ_CST, 0);
#ifdef SPANS_NODES
            fence();
#else
            if
            :: WEAKEN == node_fence -> fence()
            :: else -> membarrier()
            fi;
#endif
            holder = 1;
            do
            :: holder == THREADS -> holder = 0; break
            :: holder < THREADS -> load(HOLDS_ALL(holder), SEQ_CST, seen);
                if
                :: seen ->
                    arm(BELL(0));
                    join_sleepers();
                    load(HOLDS_ALL(holder), SEQ_CST, seen);
                    if
                    :: seen -> sleep(BELL(0))
                    :: else -> rings = 0; holder++
                    fi
                :: else -> holder++
                fi
            od;
            update_when(true, WORD, SEQ_CST, NEWEST(WORD) & ~FLAGGED)
        :: else
        fi;
        atomic { use_window(true); seen = 0; round++ };
        update_when(true, WORD, SEQ_CST, NEWEST(WORD) - WRITER)
    od
}

inline change_flag(value, order)
{
    store(HOLDS_ALL(_pid), order, value);
#ifdef SPANS_NODES
    fence_named(flag_fence);
#endif
    load(ALLOWED, ORDER(reading_allowed, ACQUIRE, RELAXED), allowed)
}

inline lower_flag()
{
    change_flag(0, ORDER(lowering, RELEASE, RELAXED));
    if
    :: !allowed -> fence(); wake_sleepers()
    :: else -> allowed = 0
    fi
}

active [THREADS - 1] proctype reader()
{
    byte round, seen, bits, other;
    bit allowed, raised;
    do
    :: round == ROUNDS + 1 -> break
    :: else ->
        load(ALLOWED, ORDER(reading_allowed, ACQUIRE, RELAXED), raised);
        if
        :: raised ->
            change_flag(1, RELEASE);
            raised = allowed;
            if
            :: atomic { raised -> use_window(false) }
            :: else
            fi;
            lower_flag()
        :: else
        fi;
        if
        :: raised -> raised = 0
        :: else ->
            update_when(!(NEWEST(WORD) & WRITER), WORD, SEQ_CST, NEWEST(WORD) + 1);
            if
            :: update_when(true, WORD, SEQ_CST, NEWEST(WORD) | FLAGGED);
                store(ALLOWED, ORDER(allowing, SEQ_CST, RELAXED), 1)
            :: true
            fi;
            atomic { use_window(false) };
            update_when(true, WORD, SEQ_CST, NEWEST(WORD) - 1)
        fi;
        round++
    od
}
