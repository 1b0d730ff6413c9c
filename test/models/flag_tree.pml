/* ompi/mca/osc/base/flag_tree.c, and the queue of far origins in ompi/mca/osc/pt2pt/serve.c. A helper's handling of
 * a message is one step, since it holds the guard. Claims are left out, so a newcomer may take any free word. */
#include "words.pml"

#define UNASKED 0
#define MARKED 1
#define ALLOWED 2
#define FORBIDDEN 3
#define COUNTED 4
#define ALLOWED_HERE (state[me] == ALLOWED)
#define CHILDREN ((2 * me + 1 < RANKS) + (2 * me + 2 < RANKS))

mtype = { WAVE, WISH, ANSWER };
chan inbox[RANKS] = [8] of { mtype, byte, bit };
byte state[RANKS];

inline before_lock_all()
{
    if
    :: state[me] == UNASKED -> inbox[me] ! WISH, MARKED, 0
    :: else
    fi;
    state[me] > MARKED
}

inline after_counting()
{
    skip
}

inline wait_out_flags()
{
    inbox[me] ! WISH, FORBIDDEN, 0;
    !flagged[target]
}

/* Each rank's queue of origins. `won` says that the target has won its word for an origin. */
byte queue[RANKS * RANKS], queued[RANKS];
bit won[RANKS], granted[RANKS];
#define PLACE(rank, index) queue[rank * RANKS + index]

/* osc_grant_lock */
inline try_to_grant(origin, owner)
{
    if
    :: !won[origin] && IS_FREE(owner) ->
        writer[owner] = 1;
        won[origin] = 1;
        if
        :: flagged[owner] -> inbox[owner] ! WISH, FORBIDDEN, 0
        :: else
        fi
    :: else
    fi;
    granted[origin] = won[origin] && !flagged[owner]
}

#ifdef BROKEN_WINNER_QUEUES_LAST
#define GOES_FIRST 0
#else
#define GOES_FIRST won[me]
#endif

/* A request may travel for any time, so its arrival is the origin's own step. */
inline acquire_far()
{
    atomic {
        try_to_grant(me, target);
        if
        :: granted[me]
        :: else ->
            other = queued[target];
            do
            :: GOES_FIRST && other -> PLACE(target, other) = PLACE(target, other - 1); other--
            :: else -> break
            od;
            PLACE(target, other) = me;
            queued[target]++;
            other = 0
        fi
    };
    atomic { granted[me] -> granted[me] = 0; won[me] = 0 }
}

inline acquire_exclusively()
{
    if
    :: acquire_near()
    :: acquire_far()
    fi
}

#include "both_locks.pml"

#define FIRST PLACE(me, 0)

proctype helper(byte me)
{
    mtype step;
    byte which, wished, due, child;
    bit objects, objection, awaits_flag;
end:
    do
    :: atomic {
        queued[me] && (won[FIRST] -> !flagged[me] : IS_FREE(me)) ->
        try_to_grant(FIRST, me);
        if
        :: granted[FIRST] ->
            queued[me]--;
            for (child : 1 .. queued[me]) {
                PLACE(me, child - 1) = PLACE(me, child)
            }
            PLACE(me, queued[me]) = 0;
            child = 0
        :: else
        fi
    }
    :: atomic { awaits_flag && !holds_all[me] -> awaits_flag = 0; inbox[me] ! ANSWER, FORBIDDEN, 0 }
    :: atomic {
        inbox[me] ? step, which, objection ->
        if
        :: step == WISH && which > wished && which > state[me] ->
            wished = which;
            if
            :: me -> inbox[(me - 1) / 2] ! WISH, which, 0
            :: !me && state[me] + 1 == which -> step = WAVE
            :: else
            fi
        :: step == ANSWER ->
            assert(which == state[me] && due);
            objects = objects || objection;
            due--;
            if
            :: !due && me -> inbox[(me - 1) / 2] ! ANSWER, which, objects
            :: !due && !me -> step = WAVE; which = (which == MARKED && !objects -> ALLOWED : COUNTED)
            :: else
            fi
        :: else
        fi;
        do
        :: step == WAVE ->
            assert(which > state[me]);
            state[me] = which;
            due = CHILDREN + 1;
            for (child : 1 .. CHILDREN) {
                inbox[2 * me + child] ! WAVE, which, 0
            }
            step = 0;
            if
#ifdef BROKEN_IGNORES_HOLDERS
            :: which == MARKED -> flagged[me] = 1; inbox[me] ! ANSWER, MARKED, 0
#else
            :: which == MARKED -> flagged[me] = 1; inbox[me] ! ANSWER, MARKED, writer[me]
#endif
#ifndef BROKEN_FORGETS_EARLY_WISH
            :: which == ALLOWED && !me && wished == FORBIDDEN -> step = WAVE; which = FORBIDDEN
#endif
            :: which == FORBIDDEN -> awaits_flag = 1
            :: which == COUNTED -> flagged[me] = 0
            :: else
            fi
        :: else -> break
        od;
        step = 0; which = 0; objection = 0; child = 0
    }
    od
}

init
{
    byte other;
    atomic { FOR_EACH(run rank(other); run helper(other)) }
}
