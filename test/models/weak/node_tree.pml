/* ompi/coll/node_tree.c. Two ranks have no branches. Three have two: ranks 0 and 1 meet at vertex 3, and that
 * and rank 2 at the root, vertex 4. Each round carries a value, which nobody may overwrite while another reads
 * it; or with FENCES it carries none, and a rank may leave every other round without waiting. With AWAKE
 * nobody sleeps, which leaves room for more rounds. */
#define HAS_BRANCHES (THREADS == 3)
#if HAS_BRANCHES
#define VERTICES 5
#define FIRST_TOP 4
#else
#define VERTICES THREADS
#define FIRST_TOP 0
#endif
#define BELL(rank) (2 * (rank))
#define HAS_READ(rank) (2 * THREADS + 2 * (rank) + round % 2)
#define VALUE_OF(vertex) (4 * THREADS + 2 * (vertex) + round % 2)
#if defined FENCES && !HAS_BRANCHES
/* Every rank adds to one total. */
#define ROUND_OF(vertex) (4 * THREADS + 2 * VERTICES + round % 2)
#define GOAL ((round + 1) / 2 * THREADS)
#else
#define GOAL round
#define ROUND_OF(vertex) (4 * THREADS + 2 * VERTICES + 2 * ((vertex) - FIRST_TOP) + round % 2)
#endif
#define ARRIVALS(vertex) (4 * THREADS + 4 * VERTICES - 2 * FIRST_TOP + 2 * ((vertex) - THREADS) + round % 2)
#define LOCATIONS (2 * THREADS + 6 * VERTICES - 2 * FIRST_TOP)
#include "memory.pml"
#include "bell.pml"

mtype = { counting, showing_the_round, seeing_the_round };

#define PARENT(vertex) (3 + (vertex) / 2)
#define CHILD(vertex, index) (2 * ((vertex) - 3) + (index))
hidden int each;

/* In a fence, a rank's value stands for what it has stored in the window, which others read after the fence. */
inline fill(slot)
{
#ifndef FENCES
    if
    :: slot >= FIRST_TOP ->
        for (each : 0 .. THREADS - 1) {
            plain_load(HAS_READ(each))
        }
    :: else
    fi;
#endif
    plain_store(VALUE_OF(slot), round)
}

inline take_value(slot)
{
#ifdef FENCES
    assert(NEWEST(VALUE_OF(slot)) > round || (NEWEST(VALUE_OF(slot)) == round && IS_CURRENT(VALUE_OF(slot))))
#else
    plain_load(VALUE_OF(slot));
    assert(NEWEST(VALUE_OF(slot)) == round)
#endif
}

/* Leaves `vertex` at the root if we get there. */
inline climb()
{
    do
    :: vertex == FIRST_TOP -> break
    :: else ->
        update(ARRIVALS(PARENT(vertex)), ORDER(counting, SEQ_CST, RELAXED),
               NEWEST(ARRIVALS(PARENT(vertex))) + 1, seen);
        if
        :: seen == 0 -> break
        :: else -> assert(seen == 1); vertex = PARENT(vertex); seen = 0
        fi;
        store(ARRIVALS(vertex), RELAXED, 0);
#ifndef FENCES
        atomic {
            take_value(CHILD(vertex, 0));
            take_value(CHILD(vertex, 1));
            leave_mark(VALUE_OF(CHILD(vertex, 0)));
            leave_mark(VALUE_OF(CHILD(vertex, 1)));
            fill(vertex)
        }
#endif
    od
}

inline look()
{
    atomic { is_gathered = 1; other = FIRST_TOP };
    do
    :: other == VERTICES -> other = 0; break
    :: other < VERTICES ->
        atomic {
            load(ROUND_OF(other), ORDER(seeing_the_round, SEQ_CST, RELAXED), seen);
            is_gathered = is_gathered && seen >= GOAL;
            seen = 0;
            other++
        }
    od
}

inline arrive()
{
    atomic { round++; vertex = _pid; fill(_pid) };
#if HAS_BRANCHES
    climb();
#endif
    if
    :: vertex >= FIRST_TOP ->
#if defined FENCES && !HAS_BRANCHES
        update(ROUND_OF(vertex), ORDER(counting, SEQ_CST, RELAXED), NEWEST(ROUND_OF(vertex)) + 1, seen);
        atomic { is_gathered = seen + 1 == GOAL; seen = 0 };
#else
        store(ROUND_OF(vertex), ORDER(showing_the_round, SEQ_CST, RELEASE), round);
        look();
#endif
#ifndef AWAKE
        do
        :: is_gathered && other < THREADS -> ring(BELL(other)); other++
        :: else -> other = 0; break
        od
#endif
    :: else
    fi;
    vertex = 0
}

active [THREADS] proctype rank()
{
    byte round, vertex, rings, seen, other;
    bit is_gathered, is_opening;
    do
    :: round == ROUNDS -> break
    :: else ->
        arrive();
        if
#ifdef FENCES
        :: !is_gathered && !is_opening -> is_opening = 1
#endif
        :: true ->
            do
            :: is_gathered -> break
            :: !is_gathered && NEWEST(ROUND_OF(VERTICES - 1)) >= GOAL -> look()
#ifndef AWAKE
            :: !is_gathered ->
                arm(BELL(_pid));
                look();
                if
                :: is_gathered -> rings = 0
                :: else -> sleep(BELL(_pid))
                fi
#endif
            od;
            atomic {
#ifdef FENCES
                for (each : 0 .. THREADS - 1) {
                    take_value(each)
                };
#else
                for (each : FIRST_TOP .. VERTICES - 1) {
                    take_value(each)
                };
                leave_mark(HAS_READ(_pid));
#endif
                is_gathered = 0;
                is_opening = 0
            }
        fi
    od
}
