/* The ring of opal/transport/shm: writers that sleep when it is full, and a reader that sleeps when it is
 * empty. Each message must arrive once and in its writer's order. Bulk bytes are left out. */
#include "bell.pml"

#define SLOTS 2

byte head, tail, stamp[SLOTS], source[SLOTS], number[SLOTS];
bit crowded, wants_room[WRITERS];
Bell doorbell[WRITERS], readers_bell;

#ifdef BROKEN_OVERFILLS
#define HAS_ROOM (tail - head <= SLOTS)
#else
#define HAS_ROOM (tail - head < SLOTS)
#endif

inline claim()
{
    atomic {
        if
        :: HAS_ROOM -> tail++; claimed = tail
        :: else
        fi
    }
}

active [WRITERS] proctype writer()
{
    byte sent, claimed, seen;
    do
    :: sent < MESSAGES ->
        claim();
        do
        :: claimed -> break
        :: else ->
            arm(doorbell[_pid], seen);
            wants_room[_pid] = 1;
            crowded = 1;
#ifndef BROKEN_NO_SECOND_CLAIM
            claim();
#endif
            if
            :: claimed -> seen = 0
            :: else -> sleep(doorbell[_pid], seen)
            fi
        od;
        /* The stamp is only a release store, so the look at the bell may come before it. */
        ring(readers_bell);
        atomic { source[(claimed - 1) % SLOTS] = _pid; number[(claimed - 1) % SLOTS] = sent };
        atomic { stamp[(claimed - 1) % SLOTS] = claimed; claimed = 0; sent++ }
    :: else -> break
    od
}

inline announce_room()
{
    if
    :: atomic { crowded -> crowded = 0 };
        do
        :: other < WRITERS ->
            if
            :: atomic { wants_room[other] -> wants_room[other] = 0 }; ring(doorbell[other])
            :: else
            fi;
            other++
        :: else -> other = 0; break
        od
    :: else
    fi
}

active proctype reader()
{
    byte received[WRITERS], seen, other;
    do
    :: head == WRITERS * MESSAGES -> break
    :: stamp[head % SLOTS] == head + 1 ->
        atomic {
            assert(number[head % SLOTS] == received[source[head % SLOTS]]);
            received[source[head % SLOTS]]++
        };
        head++;
        announce_room()
    :: else ->
        arm(readers_bell, seen);
        if
#ifdef BROKEN_SLEEPS_ON_THE_STAMP
        :: stamp[head % SLOTS] != head + 1 -> sleep(readers_bell, seen)
#else
        :: tail == head -> sleep(readers_bell, seen)
#endif
        /* The reader polls meanwhile; waiting here shows up a stamp that never comes. */
        :: else -> seen = 0; stamp[head % SLOTS] == head + 1
        fi
    od
}
