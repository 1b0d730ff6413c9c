/* The weak memory of C11, for the models in this folder. Each defines THREADS and LOCATIONS before it includes
 * this, numbers its locations from 0, and starts its threads with `active`.
 *
 * A location keeps its newest value and DEPTH older ones. A thread's lag says which of the older ones it may
 * still load, so its loads can seem to pass its earlier loads and stores, and others can see its stores in
 * any order. A releasing store carries the thread's lag, and an acquiring load of it catches up as far.
 * Sequentially consistent accesses and fences catch up with one more lag, which they all share.
 *
 * A store never passes an earlier load here. That fault shows as a race instead: a plain access asserts that
 * the thread does not lag on the location, and a plain load that must precede a store leaves a mark for it.
 * Fences order accesses only against that shared lag; they do not make relaxed ones acquire or release.
 *
 * A model writes ORDER(name, order, weaker) or fence_named(name) where it expects to fail with -DWEAKEN=name.
 */
#ifndef DEPTH
#define DEPTH 1
#endif
#ifndef WEAKEN
#define WEAKEN 0
#endif
#if LOCATIONS * DEPTH > 31
#error "a lag has 31 bits"
#endif
#define KEPT (DEPTH + 1)

#define RELAXED 0
#define ACQUIRE 1
#define RELEASE 2
#define ACQ_REL 3
#define SEQ_CST 7
/* A relaxed store that goes on with the release sequence of the store before it, as one by the same thread or
 * a read-modify-write does. */
#define CONTINUING 8
#define ORDER(name, order, weaker) (WEAKEN == name -> weaker : order)

byte values[LOCATIONS * KEPT];
int carried[LOCATIONS * KEPT];
int lags[THREADS + 1]; /* the last is the shared one */
hidden int thread, location, ordering, age, stored;

c_code {
    enum { SHARED = THREADS, ANY = 0x7fffffff, FIELD = (1 << DEPTH) - 1 };

    /* Makes states equal that differ only in what no thread can load any more. */
    static void forget(void)
    {
        int someone = 0;
        for (int t = 0; t < THREADS; t++)
            someone |= now.lags[t];
        now.lags[SHARED] |= ANY & ~someone;
        for (int i = 0; i < LOCATIONS * KEPT; i++) {
            int is_gone = i % KEPT && !(someone >> (i / KEPT * DEPTH + i % KEPT - 1) & 1);
            now.carried[i] = is_gone ? ANY : now.carried[i] | ANY & ~someone;
            now.values[i] *= !is_gone;
        }
    }

    static void catch_up(int *lag, int to_age)
    {
        *lag &= ~((FIELD >> to_age << to_age) << location * DEPTH);
    }

    static void fall_behind(int *lag)
    {
        int field = FIELD << location * DEPTH;
        *lag = *lag & ~field | ((*lag & field) << 1 | 1 << location * DEPTH) & field;
    }

    static void note_load(void)
    {
        catch_up(&now.lags[thread], age);
        if (ordering & ACQUIRE)
            now.lags[thread] &= now.carried[location * KEPT + age];
        if ((ordering & SEQ_CST) == SEQ_CST)
            catch_up(&now.lags[SHARED], age);
    }

    static void note_store(void)
    {
        int newest = location * KEPT;
        for (int t = 0; t <= SHARED; t++)
            fall_behind(&now.lags[t]);
        for (int i = 0; i < LOCATIONS * KEPT; i++)
            fall_behind(&now.carried[i]);
        for (int i = newest + DEPTH; i > newest; i--) {
            now.values[i] = now.values[i - 1];
            now.carried[i] = now.carried[i - 1];
        }
        catch_up(&now.lags[thread], 0);
        if ((ordering & SEQ_CST) == SEQ_CST)
            catch_up(&now.lags[SHARED], 0);
        now.values[newest] = stored;
        now.carried[newest] = (ordering & CONTINUING ? now.carried[newest] : ANY) &
                              (ordering & RELEASE ? now.lags[thread] : ANY);
    }

    static void note_fence(void)
    {
        now.lags[SHARED] = now.lags[thread] &= now.lags[SHARED];
    }

    /* Each of the others passes a fence between two of the caller's. */
    static void note_membarrier(void)
    {
        note_fence();
        int before = now.lags[thread];
        for (int t = 0; t < THREADS; t++)
            now.lags[thread] &= now.lags[t] &= before;
        note_fence();
    }
}

#define VALUE(x, of_age) values[(x) * KEPT + of_age]
#define NEWEST(x) VALUE(x, 0)
#define LAGS(lag, x, by) ((lag) >> ((x) * DEPTH + by - 1) & 1)
#define MAY_LOAD(x, order, of_age) \
    (LAGS(lags[_pid], x, of_age) && ((order) != SEQ_CST || LAGS(lags[THREADS], x, of_age)))
#define IS_CURRENT(x) (!LAGS(lags[_pid], x, 1))
#define ACCESS(x, order, of_age) thread = _pid; location = x; ordering = order; age = of_age

/* Spin lets nothing jump straight into a d_step. */
#define STEP(body) if :: d_step { body } fi

#define LOAD_AT(x, order, of_age, guard, action) \
    :: d_step { guard -> ACCESS(x, order, of_age); action; c_code { note_load(); forget(); } }
#if DEPTH == 1
#define LOAD_OLDEST(x, order, test, action)
#else
#define LOAD_OLDEST(x, order, test, action) \
    LOAD_AT(x, order, 2, MAY_LOAD(x, order, 2) && VALUE(x, 2) test, action)
#endif
#define LOAD_ANY(x, order, test, action) \
    if \
    LOAD_AT(x, order, 0, VALUE(x, 0) test, action) \
    LOAD_AT(x, order, 1, MAY_LOAD(x, order, 1) && VALUE(x, 1) test, action) \
    LOAD_OLDEST(x, order, test, action) \
    fi

#define load(x, order, into) LOAD_ANY(x, order, >= 0, into = VALUE(location, age))
/* A loop that spins until what it loads passes a test, such as `!= 0`. */
#define await(x, order, test) LOAD_ANY(x, order, test, skip)

#define STORE(x, order, value) stored = value; ACCESS(x, order, 0); c_code { note_store(); forget(); }
#define store(x, order, value) STEP(STORE(x, order, value))

/* Read-modify-writes, whose `value` may use NEWEST(x). The second is a loop that spins until it succeeds. */
#define UPDATE(x, order, value) \
    stored = value; ACCESS(x, (order) | CONTINUING, 0); c_code { note_load(); note_store(); forget(); }
#define update(x, order, value, before) STEP(before = NEWEST(x); UPDATE(x, order, value))
#define update_when(condition, x, order, value) STEP(condition -> UPDATE(x, order, value))
#define compare_and_swap(x, order, expected, value, succeeded) \
    if \
    :: d_step { NEWEST(x) == expected -> UPDATE(x, order, value); succeeded = 1 } \
    :: LOAD_ANY(x, order, != expected, succeeded = 0) \
    fi

/* These go inside an atomic sequence, with the assertions about what they touch. */
#define plain_load(x) assert(IS_CURRENT(x))
#define plain_store(x, value) assert(IS_CURRENT(x)); STORE(x, RELAXED, value)
#define leave_mark(x) plain_store(x, 0)

#define fence() STEP(thread = _pid; c_code { note_fence(); forget(); })
#define fence_named(name) \
    STEP(thread = _pid; if :: WEAKEN != name -> c_code { note_fence(); forget(); } :: else fi)
#define membarrier() STEP(thread = _pid; c_code { note_membarrier(); forget(); })
