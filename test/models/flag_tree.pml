/* ompi/mca/osc/base/flag_tree.c, and the queue of far origins in ompi/mca/osc/pt2pt/serve.c. A helper's handling of
 * a message is one step, since it holds the VCI's lock. Claims are left out, so a newcomer may take any free word. */
#include "words.pml"

#define COUNTED 0
#define MARKED 1
#define ALLOWED 2
#define FORBIDDEN 3
#define PHASE(of) (of % 4)
#define ALLOWED_HERE (PHASE(stage[me]) == ALLOWED)
#define CHILDREN ((2 * me + 1 < RANKS) + (2 * me + 2 < RANKS))

mtype = { WAVE, REQUEST, ANSWER };
chan inbox[RANKS] = [8] of { mtype, byte, bit };
byte stage[RANKS];

/* Any epoch after the first round may be the one that finds flags due again. */
inline before_lock_all()
{
    atomic {
        if
        :: PHASE(stage[me]) == COUNTED -> other = stage[me] + 1; inbox[me] ! REQUEST, other, 0
        :: PHASE(stage[me]) == MARKED -> other = stage[me]
        :: stage[me] && PHASE(stage[me]) != MARKED
        fi
    };
    atomic { stage[me] > other -> other = 0 }
}

inline after_counting()
{
    skip
}

inline forbid(asker, owner)
{
    if
    :: PHASE(stage[owner]) != COUNTED -> inbox[asker] ! REQUEST, (stage[owner] | FORBIDDEN), 0
    :: else
    fi
}

inline wait_out_flags()
{
#ifdef BROKEN_TRUSTS_OWN_STAGE
    atomic { forbid(me, me) };
#else
    atomic { forbid(me, target) };
#endif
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
        :: flagged[owner] -> forbid(owner, owner)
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
    byte which, requested, due, child;
    bit has_writer, told_of_writer, awaits_flag;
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
    :: atomic { awaits_flag && !holds_all[me] -> awaits_flag = 0; inbox[me] ! ANSWER, stage[me], 0 }
    :: atomic {
        inbox[me] ? step, which, told_of_writer ->
        if
        :: step == REQUEST && which > requested && which > stage[me] ->
            requested = which;
            if
            :: me -> inbox[(me - 1) / 2] ! REQUEST, which, 0
            :: !me && stage[me] + 1 == which -> step = WAVE
            :: else
            fi
        :: step == ANSWER ->
            assert(which == stage[me] && due);
            has_writer = has_writer || told_of_writer;
            due--;
            if
            :: !due && me -> inbox[(me - 1) / 2] ! ANSWER, which, has_writer
            :: !due && !me -> step = WAVE; which = (PHASE(which) == MARKED && has_writer -> which + 3 : which + 1)
            :: else
            fi
        :: else
        fi;
        do
        :: step == WAVE ->
            assert(which > stage[me]);
            stage[me] = which;
            has_writer = 0;
            due = CHILDREN + 1;
            for (child : 1 .. CHILDREN) {
                inbox[2 * me + child] ! WAVE, which, 0
            }
            step = 0;
            if
#ifdef BROKEN_IGNORES_HOLDERS
            :: PHASE(which) == MARKED -> flagged[me] = 1; inbox[me] ! ANSWER, which, 0
#else
            :: PHASE(which) == MARKED -> flagged[me] = 1; inbox[me] ! ANSWER, which, writer[me]
#endif
#ifndef BROKEN_FORGETS_EARLY_REQUEST
            :: PHASE(which) == ALLOWED && !me && requested == which + 1 -> step = WAVE; which++
#endif
            :: PHASE(which) == FORBIDDEN -> awaits_flag = 1
            :: PHASE(which) == COUNTED -> flagged[me] = 0
            :: else
            fi
        :: else -> break
        od;
        step = 0; which = 0; told_of_writer = 0; child = 0
    }
    od
}

init
{
    byte other;
    atomic { FOR_EACH(run rank(other); run helper(other)) }
}
