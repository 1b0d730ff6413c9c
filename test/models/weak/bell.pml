/* opal/wait/bell.h. A bell is two locations. Threads that use it have the variables `rings` and `seen`. */
#define ARMED(bell) (bell)
#define RINGS(bell) ((bell) + 1)

mtype = { fence_after_arming };

inline arm(bell)
{
    load(RINGS(bell), SEQ_CST, rings);
    update_when(true, ARMED(bell), SEQ_CST, 1);
    fence_named(fence_after_arming)
}

/* The kernel compares with the newest value. It never returns early, so a lost wake-up is a deadlock. */
inline sleep(bell)
{
    atomic { NEWEST(RINGS(bell)) != rings -> rings = 0 }
}

inline ring(bell)
{
    load(ARMED(bell), SEQ_CST, seen);
    if
    :: seen ->
        update(ARMED(bell), SEQ_CST, 0, seen);
        if
        :: seen -> atomic { update_when(true, RINGS(bell), SEQ_CST, NEWEST(RINGS(bell)) + 1); seen = 0 }
        :: else
        fi
    :: else
    fi
}
