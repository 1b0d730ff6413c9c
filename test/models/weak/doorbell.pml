/* A waiter needs a result from each of two other ranks, which publish it, fence and ring its doorbell. */
#define THREADS 3
#define BELL 0
#define READY(waker) (2 + (waker))
#define RESULT(waker) (4 + (waker))
#define LOCATIONS 6
#include "memory.pml"
#include "bell.pml"

mtype = { fence_before_ringing, publishing, observing };

active [2] proctype waker()
{
    byte seen;
    atomic { plain_store(RESULT(_pid), 1) };
    store(READY(_pid), ORDER(publishing, RELEASE, RELAXED), 1);
    fence_named(fence_before_ringing);
    ring(BELL)
}

active proctype waiter()
{
    byte rings, ready, next;
    bit is_armed;
    do
    :: next == 2 -> break
    :: else ->
        load(READY(next), ORDER(observing, ACQUIRE, RELAXED), ready);
        if
        :: atomic { ready -> plain_load(RESULT(next)); next++; ready = 0 }
        :: !ready && is_armed -> sleep(BELL); is_armed = 0
        :: !ready && !is_armed -> arm(BELL); is_armed = 1
        fi
    od
}
