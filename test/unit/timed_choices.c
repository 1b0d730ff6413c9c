/* A timed choice settles on the cheaper way, notices when that changes, and shrugs off an interruption. */
#include "opal/base/timed_choice.h"

#include "check.h"

#define PERIOD 128
#define BYTES 1000

static struct opal_timed_choice choice;

/* Returns how many of `uses` took way 1. */
static int use(int uses, float allowance, uint64_t first_ns, uint64_t second_ns)
{
    int seconds = 0;
    for (int i = 0; i < uses; i++) {
        int way = opal_timed_choice_next(&choice, allowance, PERIOD);
        opal_timed_choice_record(&choice, way, BYTES, way ? second_ns : first_ns);
        seconds += way;
    }
    return seconds;
}

static void expect_to_settle_on(int way, float allowance, uint64_t first_ns, uint64_t second_ns)
{
    use(2 * PERIOD, allowance, first_ns, second_ns);
    CHECK_EQ(use(PERIOD, allowance, first_ns, second_ns), way ? PERIOD - 2 : 2);
}

int main(void)
{
    CHECK_EQ(use(PERIOD, 1, 100, 150), 2);
    expect_to_settle_on(0, 1, 100, 150);
    expect_to_settle_on(1, 1, 1000, 150);
    expect_to_settle_on(0, 1, 100, 150);
    expect_to_settle_on(0, 2, 200, 150);
    expect_to_settle_on(1, 1, 200, 150);

    expect_to_settle_on(0, 1, 100, 150);
    use(PERIOD / 2, 1, 100, 150);
    CHECK_EQ(use(1, 1, 1000000, 150), 0);
    CHECK_EQ(use(10, 1, 100, 150), 0);
    return 0;
}
