/* opal/shmem/mailbox.h: senders share a mailbox, and may withdraw a request at any time or never. The receiver
 * sleeps while none is on its way. Each request is either served or withdrawn. */
#define THREADS (SENDERS + 1)
#define TURN 0
#define STAMP 1
#define DECIDED 2
#define CONTENTS 3
#define BELL 4
#define LOCATIONS 6
#include "memory.pml"
#include "bell.pml"

mtype = { taking_the_turn, ending_the_turn, stamping, seeing_the_request, answering, seeing_the_answer };

#define ANSWER_TO(number) ((number) + 100)

byte latest_served;

active [SENDERS] proctype sender()
{
    byte round, turn, seen;
    bit won;
    for (round : 1 .. ROUNDS) {
        load(TURN, RELAXED, turn);
        turn = turn & ~1;
        compare_and_swap(TURN, ORDER(taking_the_turn, SEQ_CST, ACQUIRE), turn, turn + 1, won);
        if
        :: won ->
            atomic { plain_store(CONTENTS, turn + 1) };
            store(STAMP, ORDER(stamping, RELEASE, RELAXED), turn + 1);
            ring(BELL);
            if
            :: compare_and_swap(DECIDED, SEQ_CST, turn, turn + 2, won)
            :: won = 0
            fi;
            if
            :: won -> store(STAMP, RELEASE, turn + 2); assert(latest_served != turn + 1)
            :: else ->
                await(STAMP, ORDER(seeing_the_answer, ACQUIRE, RELAXED), != turn + 1);
                atomic {
                    assert(NEWEST(CONTENTS) == ANSWER_TO(turn + 1));
                    leave_mark(CONTENTS)
                }
            fi;
            store(TURN, ORDER(ending_the_turn, RELEASE, RELAXED), turn + 2)
        :: else
        fi
    }
}

active proctype receiver()
{
    byte stamp, turn, decided, rings;
    bit won;
    do
    :: load(STAMP, ORDER(seeing_the_request, ACQUIRE, RELAXED), stamp);
        if
        :: stamp & 1 -> compare_and_swap(DECIDED, SEQ_CST, stamp - 1, stamp + 1, won)
        :: else
        fi;
        if
        :: won ->
            atomic {
                assert(NEWEST(CONTENTS) == stamp);
                plain_store(CONTENTS, ANSWER_TO(stamp));
                latest_served = stamp
            };
            store(STAMP, ORDER(answering, RELEASE, RELAXED), stamp + 1)
        :: else
        fi;
        stamp = 0;
        won = 0;
        arm(BELL);
        load(TURN, SEQ_CST, turn);
        load(DECIDED, SEQ_CST, decided);
        if
        :: turn & 1 && decided != turn + 1 -> rings = 0; turn = 0; decided = 0
        :: else -> turn = 0; decided = 0;
end:        sleep(BELL)
        fi
    od
}
