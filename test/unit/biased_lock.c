/* The program keeps VCI 0's lock while no helper wants it, and a helper still gets it, alone, whether the
 * program is inside a call, waits there, or computes. */
#include "check.h"

#include "opal/base/sanitizer.h"
#include "opal/base/timing.h"
#include "opal/wait/helper.h"

#include <sched.h>

enum { TAKEOVERS = 100, STEPS = 200 };

static volatile long covered;
static _Atomic int asked, served;

static void add_slowly(void)
{
    for (int step = 0; step < STEPS; step++)
        covered = covered + 1;
}

static void *take_over(void *unused)
{
    while (atomic_load(&served) < TAKEOVERS) {
        while (atomic_load(&asked) == atomic_load(&served))
            sched_yield();
        opal_enter_vci(0);
        add_slowly();
        atomic_fetch_add(&served, 1);
        opal_leave();
        opal_bell_ring(&opal_job.proc->doorbell);
    }
    return unused;
}

static bool is_served(const void *unused)
{
    (void)unused;
    return atomic_load(&served) == atomic_load(&asked);
}

static long call(bool waits)
{
    opal_enter_vci(0);
    add_slowly();
    if (waits) {
        atomic_fetch_add(&asked, 1);
        opal_wait_until(is_served, NULL, NULL);
    }
    opal_leave();
    return STEPS;
}

int main(void)
{
    test_init();
    opal_bias_allow();
    if (!opal_bias.can_fence || opal_tsan_is_watching || opal_is_multithreaded)
        test_skip("the lock is never biased here");
    opal_enter(OPAL_ALL_LOCKS);
    pthread_t helper = opal_helper_spawn(take_over, NULL);
    opal_leave();
    long expected = (long)TAKEOVERS * STEPS;
    for (int round = 0; round < TAKEOVERS; round++) {
        for (int calls = 0; !atomic_load(&opal_bias.is_on); calls++) {
            CHECK(calls < 100 * OPAL_CALLS_BEFORE_BIAS);
            expected += call(false);
        }
        if (round % 3 == 0)
            expected += call(true);
        else
            atomic_fetch_add(&asked, 1);
        while (!is_served(NULL))
            expected += round % 3 == 1 ? call(false) : sched_yield();
    }
    pthread_join(helper, NULL);
    CHECK_EQ(covered, expected);
    return test_finish();
}
