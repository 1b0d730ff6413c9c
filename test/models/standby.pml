/* opal/wait/standby.c and the sleeping half of wait.c: threads of one rank wait, on VCIS interfaces, for a
 * message or, if their bit is in STORES, for another rank's store.
 * Only the watcher sleeps on the doorbell, and no wake-up may be lost.
 * Everything there is sequentially consistent or under a lock. A sleep that has a deadline may always end. */
mtype = { AWAKE, WOKEN, ASLEEP, ASLEEP_ON_DOORBELL };

#define VCI_OF(thread) ((thread) % VCIS)
#define OWN VCI_OF(_pid)
#define EVERY_VCI ((1 << VCIS) - 1)

byte armed, rings; /* the doorbell */
bit locked[VCIS];
byte last_user[VCIS];
mtype state[THREADS] = AWAKE;
bit is_listed[THREADS];
byte sleepers[THREADS + 1], sleeper_count; /* in the order of their coming, each plus one */

/* A store rings the doorbell only for a condition that has asked for that, as in osc/base/sleepers.c. */
#define BY_STORE(thread) (STORES >> (thread) & 1)
bit has_asked[THREADS], in_ring[THREADS], is_over[THREADS], has_left[THREADS];

inline ring_for(reasons)
{
    if
    :: armed & (reasons) ->
        if
        :: atomic { armed -> armed = 0 }; rings++
        :: else
        fi
    :: else
    fi
}

inline wake(sleeper)
{
    if
    :: atomic { state[sleeper] == ASLEEP_ON_DOORBELL -> state[sleeper] = WOKEN }; ring_for(EVERY_VCI)
    :: atomic { state[sleeper] != ASLEEP_ON_DOORBELL -> state[sleeper] = WOKEN }
    fi
}

inline test(waiter)
{
    if
    :: BY_STORE(waiter) && armed >> VCI_OF(waiter) & 1 -> has_asked[waiter] = 1
    :: else
    fi;
    over = is_over[waiter]
}

inline test_waiters(vci)
{
    do
    :: other == THREADS -> atomic { other = 0; over = 0 }; break
    :: else ->
        if
        :: VCI_OF(other) == vci && is_listed[other] && state[other] != WOKEN ->
            test(other);
            if
            :: over -> last_user[vci] = THREADS + 1; wake(other)
            :: else
            fi
        :: else
        fi;
        other++
    od
}

inline announce_changes(vci)
{
    test_waiters(vci);
    ring_for(1 << vci)
}

inline progress_on(vci)
{
    atomic {
        do
        :: other == THREADS -> other = 0; break
        :: other < THREADS && VCI_OF(other) == vci && in_ring[other] ->
            in_ring[other] = 0; is_over[other] = 1; has_worked = 1
        :: else -> other++
        od
    };
    if
    :: has_worked -> announce_changes(vci)
    :: else -> test_waiters(vci)
    fi
}

inline arm()
{
    state[_pid] = AWAKE;
    atomic {
        if
        :: !has_joined -> sleepers[sleeper_count] = 1 + _pid; sleeper_count++; has_joined = 1
        :: else
        fi;
        watches = sleepers[0] == 1 + _pid
    };
    atomic { rings_seen = rings; unarmed = 0 };
    do
    :: watches && index < VCIS ->
        atomic {
            unarmed = unarmed | ((index != OWN && locked[index]) ||
                                 (last_user[index] && last_user[index] != 1 + _pid)) << index;
            last_user[index] = 0;
            index++
        }
    :: else -> atomic { index = 0; last_user[OWN] = 0 }; break
    od;
    armed = armed | (watches -> EVERY_VCI & ~unarmed : 1 << OWN)
}

/* Sets `has_worked` unless all is quiet. */
inline poll_for_the_others()
{
#ifndef BROKEN_WATCHER_MINDS_ITS_OWN
    do
    :: watches && index < VCIS ->
        if
        :: index == OWN
        :: atomic { index != OWN && !locked[index] -> locked[index] = 1 };
            progress_on(index);
            atomic { has_worked = has_worked && !(unarmed >> index & 1); locked[index] = 0 }
        :: index != OWN && locked[index] -> unarmed = unarmed | 1 << index
        fi;
        index++
    :: else -> index = 0; break
    od
#else
    skip
#endif
}

inline fall_asleep()
{
    test(_pid);
    if
    :: over
    :: else ->
        atomic { is_listed[_pid] = 1; locked[OWN] = 0 };
        if
        :: atomic { state[_pid] == AWAKE && watches -> state[_pid] = ASLEEP_ON_DOORBELL };
#ifdef BROKEN_NO_DEADLINE
            rings != rings_seen
#else
            rings != rings_seen || unarmed
#endif
        :: atomic { state[_pid] == AWAKE && !watches -> state[_pid] = ASLEEP }; state[_pid] != ASLEEP
        :: state[_pid] != AWAKE
        fi;
        state[_pid] = AWAKE;
        atomic { !locked[OWN] -> locked[OWN] = 1; is_listed[_pid] = 0 }
    fi
}

inline leave_the_sleepers()
{
    atomic {
        index = 0;
        do
        :: index < sleeper_count && sleepers[index] != 1 + _pid -> index++
        :: else -> break
        od;
#ifndef BROKEN_NO_HAND_OVER
        if
        :: index == 0 && sleeper_count > 1 -> wake(sleepers[1] - 1)
        :: else
        fi;
#endif
        do
        :: index < sleeper_count -> sleepers[index] = sleepers[index + 1]; index++
        :: else -> break
        od;
        sleeper_count = sleeper_count - has_joined;
        index = 0
    }
}

active [THREADS] proctype thread()
{
    byte rings_seen, unarmed, index, other;
    bit over, has_worked, has_joined, watches, is_armed;
    atomic { !locked[OWN] -> locked[OWN] = 1; last_user[OWN] = 1 + _pid };
    do
    :: test(_pid);
        if
        :: over -> break
        :: else -> progress_on(OWN)
        fi;
        if
        :: has_worked -> is_armed = 0
        :: !has_worked && !is_armed -> arm(); is_armed = 1
        :: !has_worked && is_armed ->
            poll_for_the_others();
            if
            :: has_worked
            :: else -> fall_asleep()
            fi;
            atomic { is_armed = 0; rings_seen = 0; unarmed = 0 }
        fi;
        has_worked = 0
    od;
    leave_the_sleepers();
    announce_changes(OWN);
    atomic { locked[OWN] = 0; has_left[_pid] = 1 }
}

/* It serves the threads in any order, and may need one to have finished before it serves the next. */
active proctype other_rank()
{
    byte served, next;
    do
    :: served == (1 << THREADS) - 1 -> break
    :: else ->
        atomic {
            select(next : 0 .. THREADS - 1);
            do
            :: served >> next & 1 -> next = (next + 1) % THREADS
            :: else -> break
            od;
            served = served | 1 << next
        };
        if
        :: BY_STORE(next) ->
            is_over[next] = 1;
            if
            :: atomic { has_asked[next] -> has_asked[next] = 0 }; ring_for(1 << VCI_OF(next))
            :: else
            fi
        :: else -> in_ring[next] = 1; ring_for(1 << VCI_OF(next))
        fi;
        if
        :: true -> has_left[next]
        :: true
        fi
    od
}
