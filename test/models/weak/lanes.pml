/* A lane of opal/transport/shm (inbox.h): writers may take it after any claim on the shared ring, and the
 * reader may close it at any time. Each message must arrive once, whole and in its writer's order, and wake
 * the reader. The shared ring never fills here, and a writer spins while the lane is full; ring.pml has the
 * rest. With AWAKE the reader never sleeps, which leaves room for a second writer. */
#define THREADS (WRITERS + 1)
#define TOTAL (WRITERS * MESSAGES)
#define TAIL 0
#define LANE_TAIL 1
#define LANE_HEAD 2
#define OWNER 3
#define TAKEN 4
#define OPEN 5
#define BELL 6
#define LANE_STAMP(count) (8 + (count) % SLOTS)
#define LANE_DATA(count) (8 + SLOTS + (count) % SLOTS)
#define STAMP(count) (8 + 2 * SLOTS + (count))
#define DATA(count) (8 + 2 * SLOTS + TOTAL + (count))
#define LOCATIONS (8 + 2 * SLOTS + 2 * TOTAL)
#include "memory.pml"
#include "bell.pml"

mtype = { claiming_in_the_lane, stamping_the_lane, reading_the_lanes_stamp, moving_the_lanes_head };

#define MESSAGE (_pid * 8 + sent)
#define SOURCE(x) (NEWEST(x) / 8)
#define SEQUENCE(x) (NEWEST(x) % 8)

inline take_lane()
{
    compare_and_swap(TAKEN, SEQ_CST, 0, 1, has_lane);
    if
    :: has_lane ->
        atomic { load(LANE_TAIL, SEQ_CST, claimed); head_seen = claimed };
        store(OWNER, SEQ_CST, 1 + _pid);
        update_when(true, OPEN, SEQ_CST, 1)
    :: else
    fi
}

inline send_on_shared_ring()
{
    update(TAIL, SEQ_CST, NEWEST(TAIL) + 1, slot);
    if
    :: !has_lane -> take_lane()
    :: true
    fi;
    atomic { plain_store(DATA(slot), MESSAGE) };
    atomic { store(STAMP(slot), RELEASE, 1); slot = 0 }
}

/* Sets `in_lane` if it has claimed a slot, and clears `has_lane` if the lane has been closed. */
inline claim_in_lane()
{
    load(OWNER, SEQ_CST, seen);
    if
    :: seen == 1 + _pid && claimed + 1 - head_seen > SLOTS ->
        LOAD_ANY(LANE_HEAD, SEQ_CST, >= claimed + 1 - SLOTS, head_seen = VALUE(location, age))
    :: else
    fi;
    if
    :: seen == 1 + _pid && head_seen <= claimed ->
        compare_and_swap(LANE_TAIL, ORDER(claiming_in_the_lane, SEQ_CST, ACQ_REL), claimed, claimed + 1,
                         in_lane)
    :: else
    fi;
    atomic { has_lane = in_lane; claimed = claimed * in_lane; head_seen = head_seen * in_lane; seen = 0 }
}

active [WRITERS] proctype writer()
{
    byte sent, slot, claimed, head_seen, seen;
    bit has_lane, in_lane;
    do
    :: sent == MESSAGES -> break
    :: else ->
        if
        :: has_lane -> claim_in_lane()
        :: true /* The message is too long for a lane. */
        fi;
        if
        :: in_lane ->
            atomic { plain_store(LANE_DATA(claimed), MESSAGE) };
            store(LANE_STAMP(claimed), ORDER(stamping_the_lane, RELEASE, RELAXED), claimed + 1);
            claimed++;
            in_lane = 0
        :: else -> send_on_shared_ring()
        fi;
#ifndef AWAKE
        ring(BELL);
#endif
        sent++
    od
}

inline deliver(data)
{
    atomic {
        plain_load(data);
        assert(SEQUENCE(data) == delivered[SOURCE(data)]);
        delivered[SOURCE(data)]++;
        total++;
        leave_mark(data)
    }
}

inline read_lane()
{
    do
    :: load(LANE_STAMP(lane_read), ORDER(reading_the_lanes_stamp, ACQUIRE, RELAXED), seen);
        if
        :: atomic { seen == lane_read + 1 -> plain_load(LANE_DATA(lane_read)); seen = 0 }
        :: else -> seen = 0; break
        fi;
        if
        :: SEQUENCE(LANE_DATA(lane_read)) == delivered[SOURCE(LANE_DATA(lane_read))] ->
            deliver(LANE_DATA(lane_read));
            lane_read++;
            store(LANE_HEAD, ORDER(moving_the_lanes_head, RELEASE, RELAXED), lane_read)
        :: else -> break
        fi
    od
}

inline close_lane()
{
    compare_and_swap(LANE_TAIL, SEQ_CST, lane_read, lane_read + 1, seen);
    if
    :: seen ->
        atomic { seen = 0; lane_read++; is_open = 0 };
        store(LANE_STAMP(lane_read - 1), SEQ_CST, lane_read);
        store(LANE_HEAD, SEQ_CST, lane_read);
        store(OWNER, SEQ_CST, 0);
        update_when(true, OPEN, SEQ_CST, 0);
        update_when(true, TAKEN, SEQ_CST, 0)
    :: else
    fi
}

inline read_shared_ring()
{
    await(STAMP(read), ACQUIRE, == 1);
    if
    :: SEQUENCE(DATA(read)) != delivered[SOURCE(DATA(read))] ->
        load(OPEN, SEQ_CST, is_open);
        load(OWNER, SEQ_CST, seen);
        if
        :: is_open && seen == 1 + SOURCE(DATA(read)) -> read_lane()
        :: else
        fi
    :: else
    fi;
    deliver(DATA(read));
    read++
}

inline sleep_if_empty()
{
    arm(BELL);
    load(OPEN, SEQ_CST, is_open);
    if
    :: is_open -> load(LANE_TAIL, SEQ_CST, seen)
    :: else -> seen = lane_read
    fi;
    if
    :: seen == lane_read ->
        load(TAIL, SEQ_CST, seen);
        if
        :: seen == read -> seen = 0; sleep(BELL)
        :: else
        fi
    :: else
    fi;
    atomic { seen = 0; rings = 0 }
}

active proctype reader()
{
    byte read, lane_read, total, delivered[WRITERS], rings, seen;
    bit is_open;
    do
    :: total == TOTAL -> break
    :: total < TOTAL && read < TOTAL && NEWEST(STAMP(read)) -> read_shared_ring()
    :: total < TOTAL && !is_open && NEWEST(OPEN) -> load(OPEN, SEQ_CST, is_open)
    :: total < TOTAL && is_open && NEWEST(LANE_STAMP(lane_read)) == lane_read + 1 -> read_lane()
    :: total < TOTAL && is_open -> close_lane()
#ifndef AWAKE
    :: total < TOTAL -> sleep_if_empty()
#endif
    od
}
