/* opal/wait/bias.h: the program keeps a mutex between its calls, and a helper takes it away. */
#define THREADS 2
#define MUTEX 0
#define CONTENDERS 1
#define IS_ON 2
#define IS_INSIDE 3
#define COVERED 4
#define LOCATIONS 5
#include "memory.pml"

mtype = { process_fence, leaving, seeing_it_outside, keeping };

inline end_bias()
{
    load(IS_ON, SEQ_CST, won);
    if
    :: won -> update(IS_ON, SEQ_CST, 0, won)
    :: else
    fi
}

#define lock() update_when(!NEWEST(MUTEX), MUTEX, SEQ_CST, 1)
#define unlock() update_when(true, MUTEX, SEQ_CST, 0)
#define work() atomic { plain_store(COVERED, 0) }

active proctype program()
{
    byte round, seen;
    bit has_bias, won;
    for (round : 1 .. ROUNDS) {
        if
        :: has_bias ->
            store(IS_INSIDE, RELAXED, 1);
            load(IS_ON, ACQUIRE, has_bias);
            if
            :: has_bias -> work()
            :: else
            fi;
            /* A wait gives the bias up in the middle of a call. */
            if
            :: has_bias -> end_bias(); has_bias = 0
            :: won = 0
            fi;
            store(IS_INSIDE, ORDER(leaving, RELEASE, RELAXED), 0);
            if
            :: won -> unlock()
            :: else
            fi
        :: else ->
            lock();
            work();
            store(IS_ON, ORDER(keeping, SEQ_CST, RELEASE), 1);
            load(CONTENDERS, SEQ_CST, seen);
            if
            :: seen ->
                end_bias();
                if
                :: won -> unlock()
                :: else
                fi
            :: else -> has_bias = 1
            fi
        fi
    }
}

active proctype helper()
{
    byte round;
    bit won;
    for (round : 1 .. 2) {
        update_when(true, CONTENDERS, SEQ_CST, 1);
        end_bias();
        if
        :: won ->
            if
            :: WEAKEN == process_fence -> fence()
            :: else -> membarrier()
            fi;
            await(IS_INSIDE, ORDER(seeing_it_outside, ACQUIRE, RELAXED), == 0)
        :: else -> lock()
        fi;
        update_when(true, CONTENDERS, SEQ_CST, 0);
        work();
        unlock()
    }
}
