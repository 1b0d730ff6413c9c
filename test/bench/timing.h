/* The one way in which everything here is timed: the best of several short batches. */
#pragma once

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef BATCHES
#define BATCH_NS 500e3
#define BATCHES 15
#endif
#define BUDGET_NS 40e6

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* `time_batch` returns the nanoseconds that so many iterations took. */
static inline double best_per_iteration(double (*time_batch)(long), long iterations)
{
    /* One long batch may only have met a cost that is paid once. */
    for (int long_batches = 0; long_batches < 2;) {
        long_batches = time_batch(iterations) < BATCH_NS ? 0 : long_batches + 1;
        iterations *= long_batches ? 1 : 2;
    }
    double best = 1e18, spent = 0;
    for (int batch = 0; batch < BATCHES && (batch < 3 || spent < BUDGET_NS); batch++) {
        double taken = time_batch(iterations);
        best = taken < best ? taken : best;
        spent += taken;
    }
    return best / (double)iterations;
}

static inline void keep_busy(double (*time_batch)(long), double ns)
{
    for (long iterations = 1; ns > 0; iterations += iterations / 4 + 1)
        ns -= time_batch(iterations);
}

static inline void *touched(size_t bytes)
{
    void *memory = aligned_alloc(4096, bytes);
    explicit_bzero(memory, bytes);
    return memory;
}

static inline void bind_to_nth_core(const cpu_set_t *allowed, int nth)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, allowed) && nth-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}
