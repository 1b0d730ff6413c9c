/* ompi/mca/osc/base/reservations.c, with count_into_all in lock_all.c, on two targets. Writers take both locks in
 * one order, which may be either. No wait has a time limit here, so giving way hides no deadlock. */
#define TARGETS 2

byte readers[TARGETS], reservations[TARGETS], period[TARGETS];
bit writer[TARGETS];
bit outer;

inline reserve(target)
{
    reservations[target]++
}

inline end_reservation(target)
{
    atomic { reservations[target]--; period[target] = period[target] + !reservations[target] }
}

inline lock(target, is_first)
{
    seen = period[target];
    !(is_first && reservations[target] && period[target] == seen);
    atomic { !writer[target] && !readers[target] -> writer[target] = 1; seen = 0 }
}

inline lock_both()
{
    lock(outer, 1);
#ifdef BROKEN_KEEPS_BACK_EVERY_LOCK
    lock(1 - outer, 1);
#else
    lock(1 - outer, 0);
#endif
    writer[outer] = 0;
    writer[1 - outer] = 0
}

inline let_go(target)
{
    atomic { readers[target] = readers[target] - held[target]; held[target] = 0 }
}

inline lock_all()
{
    do
    :: next == TARGETS -> break
    :: next < TARGETS && held[next] -> next++
    :: atomic { next < TARGETS && !held[next] && !writer[next] -> readers[next]++; held[next] = 1 }
    :: next < TARGETS && !held[next] && writer[next] ->
        if
        :: !reserved -> reserved = 1; reserve(0); reserve(1)
        :: else
        fi;
#ifndef BROKEN_HOLDS_LOWER_RANKS
        let_go(0);
#endif
        let_go(1);
        atomic { !writer[next] -> readers[next]++; held[next] = 1; next = 0 }
    od;
    if
    :: reserved -> reserved = 0; end_reservation(0); end_reservation(1)
    :: else
    fi;
    assert(!writer[0] && !writer[1]);
    let_go(0);
    let_go(1);
    next = 0
}

proctype rank()
{
    byte round, next, seen;
    bit held[TARGETS], reserved;
    do
    :: round < ROUNDS ->
        if
        :: lock_all()
        :: lock_both()
        fi;
        round++
    :: else -> break
    od
}

init
{
    byte started;
    atomic {
        select(outer : 0 .. 1);
        for (started : 1 .. RANKS) {
            run rank()
        }
    }
}
