/* GCC's OpenMP: each thread of a parallel region, each task and each section is a strand. */
#include "ompi/tools/instrument/wrap.h"

#include <string.h>

#define TASK_HAS_DEPENDENCES (1 << 3)
#define TASK_IS_DETACHED (1 << 13)
#define STACK_TO_FORGET (1 << 20)

typedef void body_function(void *);

struct work {
    body_function *body;
    void *data, *fork;
};

/* A thread's place in its innermost parallel region. */
struct member {
    uintptr_t frame;
    void *strand_before_section;
};
static _Thread_local struct member member;

/* The next strand on this thread will keep its own variables in the same place. */
static void end_strand(void *previous, uintptr_t frame)
{
    oriel_check_forget(frame - STACK_TO_FORGET, frame);
    oriel_check_end_strand(previous);
}

static void run_member(void *argument)
{
    const struct work *region = argument;
    struct member outer = member;
    member = (struct member){.frame = (uintptr_t)__builtin_frame_address(0)};
    void *previous = oriel_check_begin_strand(region->fork);
    region->body(region->data);
    end_strand(previous, member.frame);
    member = outer;
}

#define RUNS_IN_PARALLEL(name)                                                                               \
    WRAPPER(name, body_function *)                                                                           \
    {                                                                                                        \
        struct work region = {a, b, oriel_check_fork()};                                                     \
        long outcome = __real_##name(run_member, &region, MORE_ARGUMENTS);                                   \
        oriel_check_acquire();                                                                               \
        oriel_check_drop_fork(region.fork);                                                                  \
        return outcome;                                                                                      \
    }
RUNS_IN_PARALLEL(GOMP_parallel)
RUNS_IN_PARALLEL(GOMP_parallel_sections)
RUNS_IN_PARALLEL(GOMP_parallel_loop_static)
RUNS_IN_PARALLEL(GOMP_parallel_loop_dynamic)
RUNS_IN_PARALLEL(GOMP_parallel_loop_guided)
RUNS_IN_PARALLEL(GOMP_parallel_loop_runtime)
RUNS_IN_PARALLEL(GOMP_parallel_loop_nonmonotonic_dynamic)
RUNS_IN_PARALLEL(GOMP_parallel_loop_nonmonotonic_guided)
RUNS_IN_PARALLEL(GOMP_parallel_loop_nonmonotonic_runtime)
RUNS_IN_PARALLEL(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

static long switch_section(long section)
{
    if (member.strand_before_section)
        end_strand(member.strand_before_section, member.frame);
    void *fork = section ? oriel_check_fork() : NULL;
    if (!section && member.strand_before_section)
        oriel_check_acquire();
    member.strand_before_section = oriel_check_begin_strand(fork);
    oriel_check_drop_fork(fork);
    return section;
}

#define PICKS_A_SECTION(name)                                                                                \
    WRAPPER(name, void *)                                                                                    \
    {                                                                                                        \
        return switch_section((unsigned)__real_##name(a, b, MORE_ARGUMENTS));                                \
    }
PICKS_A_SECTION(GOMP_sections_start)
PICKS_A_SECTION(GOMP_sections_next)

/* Precedes the task's own data. */
struct task {
    struct work work;
    void (*copy)(void *, void *);
    size_t data_at, data_bytes;
    bool has_dependences;
};

static void copy_task(void *to, void *from)
{
    const struct task *task = from;
    *(struct task *)to = *task;
    if (task->copy)
        task->copy((char *)to + task->data_at, task->work.data);
    else if (task->data_bytes)
        memcpy((char *)to + task->data_at, task->work.data, task->data_bytes);
    ((struct task *)to)->work.fork = oriel_check_fork();
}

static void run_task(void *argument)
{
    struct task *task = argument;
    char *data = (char *)task + task->data_at;
    void *previous = oriel_check_begin_strand(task->work.fork);
    if (task->has_dependences)
        oriel_check_acquire();
    task->work.body(data);
    oriel_check_forget((uintptr_t)data, (uintptr_t)data + task->data_bytes);
    end_strand(previous, (uintptr_t)__builtin_frame_address(0));
    oriel_check_drop_fork(task->work.fork);
}

/* GOMP_task(body, data, copy, bytes, alignment, deferrable, flags, ...) */
WRAPPER(GOMP_task, body_function *)
{
    if (g & TASK_IS_DETACHED) {
        oriel_check_merge_strands();
        return __real_GOMP_task(a, b, MORE_ARGUMENTS);
    }
    struct task task = {{a, b, NULL},
                        (void (*)(void *, void *))c,
                        opal_align_up(sizeof task, e),
                        d,
                        g & TASK_HAS_DEPENDENCES};
    long outcome = __real_GOMP_task(run_task, &task, (long)copy_task, (long)task.data_at + d, OPAL_MAX(e, 8),
                                    f, g, h, i, j, k, l);
    if (!(char)f)
        oriel_check_acquire();
    return outcome;
}

#define NOT_FOLLOWED(name)                                                                                   \
    WRAPPER(name, void *)                                                                                    \
    {                                                                                                        \
        oriel_check_merge_strands();                                                                         \
        return __real_##name(a, b, MORE_ARGUMENTS);                                                          \
    }
NOT_FOLLOWED(GOMP_taskloop)
NOT_FOLLOWED(GOMP_taskloop_ull)
NOT_FOLLOWED(GOMP_parallel_reductions)
NOT_FOLLOWED(GOMP_doacross_post)
NOT_FOLLOWED(GOMP_doacross_ull_post)
NOT_FOLLOWED(GOMP_target_ext)

SYNCHRONIZES(GOMP_barrier)
SYNCHRONIZES(GOMP_barrier_cancel)
SYNCHRONIZES(GOMP_loop_end)
SYNCHRONIZES(GOMP_loop_end_cancel)
SYNCHRONIZES(GOMP_sections_end)
SYNCHRONIZES(GOMP_sections_end_cancel)
SYNCHRONIZES(GOMP_single_copy_start)
SYNCHRONIZES(GOMP_single_copy_end)
SYNCHRONIZES(GOMP_ordered_start)
SYNCHRONIZES(GOMP_ordered_end)
SYNCHRONIZES(GOMP_critical_start)
SYNCHRONIZES(GOMP_critical_end)
SYNCHRONIZES(GOMP_critical_name_start)
SYNCHRONIZES(GOMP_critical_name_end)
SYNCHRONIZES(GOMP_atomic_start)
SYNCHRONIZES(GOMP_atomic_end)
SYNCHRONIZES(GOMP_taskwait)
SYNCHRONIZES(GOMP_taskwait_depend)
SYNCHRONIZES(GOMP_taskgroup_end)
SYNCHRONIZES(omp_set_lock)
SYNCHRONIZES(omp_test_lock)
SYNCHRONIZES(omp_unset_lock)
SYNCHRONIZES(omp_set_nest_lock)
SYNCHRONIZES(omp_test_nest_lock)
SYNCHRONIZES(omp_unset_nest_lock)
SYNCHRONIZES(omp_set_lock_)
SYNCHRONIZES(omp_test_lock_)
SYNCHRONIZES(omp_unset_lock_)
SYNCHRONIZES(omp_set_nest_lock_)
SYNCHRONIZES(omp_test_nest_lock_)
SYNCHRONIZES(omp_unset_nest_lock_)
