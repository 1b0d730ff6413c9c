/* The shared ring of opal/transport/shm: writers that sleep while it is full, and a reader that sleeps while it
 * is empty. In a ring this small, every message is a quarter turn. */
#define THREADS (WRITERS + 1)
#define TAIL 0
#define HEAD 1
#define CROWDED 2
#define READERS_BELL 3
#define STAMP(count) (5 + (count) % SLOTS)
#define DATA(count) (5 + SLOTS + (count) % SLOTS)
#define WANTS_ROOM(writer) (5 + 2 * SLOTS + (writer))
#define BELL(writer) (5 + 2 * SLOTS + WRITERS + 2 * (writer))
#define LOCATIONS (5 + 2 * SLOTS + 3 * WRITERS)
#include "memory.pml"
#include "bell.pml"

mtype = { claiming, stamping, reading_the_stamp, moving_the_head, reading_the_head, fence_before_announcing,
          asking_for_room };

/* Sets `claimed` to the slot's stamp, unless the ring is full. */
inline claim()
{
    do
    :: load(TAIL, SEQ_CST, tail);
        if
        :: tail + 1 - head_seen > SLOTS -> load(HEAD, ORDER(reading_the_head, SEQ_CST, RELAXED), head_seen)
        :: else
        fi;
        if
        :: tail + 1 - head_seen > SLOTS -> break
        :: else
        fi;
        compare_and_swap(TAIL, ORDER(claiming, SEQ_CST, ACQ_REL), tail, tail + 1, claimed);
        if
        :: claimed -> claimed = tail + 1; break
        :: else
        fi
    od;
    tail = 0
}

inline ask_for_room()
{
    load(WANTS_ROOM(_pid), SEQ_CST, seen);
    if
    :: !seen -> update_when(true, WANTS_ROOM(_pid), SEQ_CST, 1)
    :: else
    fi;
    load(CROWDED, SEQ_CST, seen);
    if
    :: !seen -> store(CROWDED, ORDER(asking_for_room, SEQ_CST, RELEASE), 1)
    :: else -> seen = 0
    fi
}

active [WRITERS] proctype writer()
{
    byte sent, tail, head_seen, claimed, rings, seen;
    do
    :: sent == MESSAGES -> break
    :: else ->
        claim();
        do
        :: claimed -> break
        :: else ->
            arm(BELL(_pid));
            ask_for_room();
            claim();
            if
            :: claimed -> rings = 0
            :: else -> sleep(BELL(_pid))
            fi
        od;
        atomic { plain_store(DATA(claimed - 1), _pid * MESSAGES + sent) };
        atomic { store(STAMP(claimed - 1), ORDER(stamping, RELEASE, RELAXED), claimed); claimed = 0; sent++ };
        ring(READERS_BELL)
    od
}

inline take(flag)
{
    load(flag, SEQ_CST, seen);
    if
    :: seen -> update(flag, SEQ_CST, 0, seen)
    :: else
    fi
}

inline announce_room()
{
    fence_named(fence_before_announcing);
    take(CROWDED);
    if
    :: seen ->
        do
        :: other == WRITERS -> other = 0; break
        :: else ->
            take(WANTS_ROOM(other));
            if
            :: seen -> ring(BELL(other))
            :: else
            fi;
            other++
        od
    :: else
    fi
}

active proctype reader()
{
    byte read, received[WRITERS], rings, seen, other;
    do
    :: read == WRITERS * MESSAGES -> break
    :: else ->
        if
        :: NEWEST(STAMP(read)) == read + 1
        :: true ->
            do
            :: arm(READERS_BELL);
                load(TAIL, SEQ_CST, seen);
                if
                :: seen == read -> seen = 0; sleep(READERS_BELL)
                :: else -> seen = 0; rings = 0; break
                fi
            od
        fi;
        await(STAMP(read), ORDER(reading_the_stamp, ACQUIRE, RELAXED), == read + 1);
        atomic {
            assert(NEWEST(DATA(read)) % MESSAGES == received[NEWEST(DATA(read)) / MESSAGES]);
            received[NEWEST(DATA(read)) / MESSAGES]++;
            leave_mark(DATA(read));
            read++
        };
        store(HEAD, ORDER(moving_the_head, RELEASE, RELAXED), read);
        announce_room()
    od
}
