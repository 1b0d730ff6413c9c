/* ompi/mca/osc/counter.h and base/notify.c: two origins put and notify, and the owner waits for both. */
#define THREADS 3
#define COUNTER 0
#define BELL 1
#define PUT(origin, round) (3 + (origin) * ROUNDS + (round))
#define LOCATIONS (3 + 2 * ROUNDS)
#include "memory.pml"
#include "bell.pml"

mtype = { adding, reading };

#define HAS_SLEEPERS 1

active [2] proctype origin()
{
    byte round, seen;
    for (round : 0 .. ROUNDS - 1) {
        atomic { plain_store(PUT(_pid, round), 1) };
        update(COUNTER, ORDER(adding, SEQ_CST, ACQUIRE), NEWEST(COUNTER) + 2, seen);
        if
        :: seen & HAS_SLEEPERS ->
            update_when(true, COUNTER, ORDER(adding, SEQ_CST, ACQUIRE), NEWEST(COUNTER) & ~HAS_SLEEPERS);
            ring(BELL)
        :: else -> seen = 0
        fi
    }
}

active proctype owner()
{
    byte rings, seen;
    bit is_armed;
    do
    :: load(COUNTER, ORDER(reading, ACQUIRE, RELAXED), seen);
        if
        :: seen >> 1 == 2 * ROUNDS -> break
        :: else -> seen = 0
        fi;
        if
        :: is_armed -> sleep(BELL)
        :: else -> arm(BELL); update_when(true, COUNTER, SEQ_CST, NEWEST(COUNTER) | HAS_SLEEPERS)
        fi;
        is_armed = !is_armed
    od;
    atomic { plain_load(PUT(0, ROUNDS - 1)); plain_load(PUT(1, ROUNDS - 1)) }
}
