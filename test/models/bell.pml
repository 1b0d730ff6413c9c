/* opal/wait/bell.c, with one atomic operation to a statement. Memory is sequentially consistent here,
 * so these models check the protocols and not their fences; those in weak/ do. */
typedef Bell {
    bit armed;
    byte rings;
}

inline arm(bell, seen)
{
    seen = bell.rings;
    bell.armed = 1
}

/* A futex. It never returns early, so a lost wake-up is a deadlock. */
inline sleep(bell, seen)
{
    atomic { bell.rings != seen -> seen = 0 }
}

inline ring(bell)
{
    if
    :: atomic { bell.armed -> bell.armed = 0 }; bell.rings++
    :: else
    fi
}
