/* What lock_all.pml and flag_tree.pml share: ranks that take either every lock shared or one exclusively.
 * lock.pml checks a word's fairness and wake-ups; here a wait only blocks.
 * No run may deadlock, and no exclusive holder may meet another holder. */
byte reading, writing[RANKS]; /* who believes that they hold the locks */

inline read_all()
{
    atomic { reading++; FOR_EACH(assert(!writing[other])) };
    reading--
}

inline lock_all(allowed)
{
    if
    :: allowed ->
        holds_all[me] = 1;
#ifndef BROKEN_NO_SECOND_LOOK
        if
        :: allowed
        :: else -> holds_all[me] = 0
        fi
#endif
    :: else
    fi;
    if
    :: holds_all[me] -> read_all(); holds_all[me] = 0
    :: else ->
        FOR_EACH(atomic { !writer[other] -> readers[other]++ });
        after_counting();
        read_all();
        FOR_EACH(readers[other]--)
    fi
}

inline lock_exclusively()
{
    atomic { select(target : 0 .. RANKS - 1) };
    acquire_exclusively();
    atomic { writing[target]++; assert(!reading && writing[target] == 1) };
    atomic { writing[target]--; writer[target] = 0; target = 0 }
}

proctype rank(byte me)
{
    byte round, other, target;
    do
    :: round < ROUNDS ->
        if
        :: before_lock_all(); lock_all(ALLOWED_HERE)
        :: lock_exclusively()
        fi;
        round++
    :: else -> break
    od
}
