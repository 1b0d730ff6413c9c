/* Jobs of several hosts in a Slurm allocation. srun starts a proxy for each rank, and serves PMI-1. */
#include "ompi/tools/mpirun/proxy.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These are meant for the batch job or for other steps, but srun would apply them to this one. The ranks
 * still get them.
 */
static void hide_from_srun(struct options *options)
{
    static const char *const variables[] = {"SLURM_NTASKS_PER_NODE",
                                            "SLURM_NTASKS_PER_SOCKET",
                                            "SLURM_NTASKS_PER_CORE",
                                            "SLURM_NTASKS_PER_GPU",
                                            "SLURM_CPUS_PER_TASK",
                                            "SRUN_CPUS_PER_TASK",
                                            "SLURM_TRES_PER_TASK",
                                            "SLURM_GPUS_PER_TASK",
                                            "SLURM_HINT",
                                            "SLURM_EXACT",
                                            "SLURM_EXCLUSIVE",
                                            "SLURM_LABELIO",
                                            "SLURM_UNBUFFEREDIO",
                                            "SLURM_STDOUTMODE",
                                            "SLURM_STDERRMODE",
                                            "SLURM_NTASKS_PER_TRES",
                                            "SLURM_CPUS_PER_GPU",
                                            "SLURM_THREADS_PER_CORE",
                                            "SLURM_REMOTE_CWD",
                                            "SLURM_WORKING_DIR",
                                            "SRUN_OUTPUT",
                                            "SRUN_ERROR"};
    for (size_t i = 0; i < OPAL_COUNT_OF(variables); i++) {
        if (getenv(variables[i]))
            words_add(&options->hidden, formatted("%s=%s", variables[i], getenv(variables[i])));
        unsetenv(variables[i]);
    }
}

/* Lists each rank's host. srun counts the hosts itself, and newer ones refuse to be told. */
static void write_layout(const struct options *options, const struct hosts *hosts)
{
    struct words lines = {0};
    int *host_of = hosts_place_ranks(options, hosts);
    for (int rank = 0; rank < options_ranks(options); rank++)
        words_add(&lines, hosts->at[host_of[rank]].name);
    setenv("SLURM_HOSTFILE", write_nameless_file(&lines), true);
    free(lines.at);
    free(host_of);
}

void srun_add_arguments(struct words *command, const struct options *given, const struct hosts *hosts)
{
    struct options options = *given;
    if (options.stdin_rank >= options_ranks(&options))
        refuse("--stdin names rank %d, but the job has %d ranks", options.stdin_rank,
               options_ranks(&options));
    placement_check_options(&options);
    hide_from_srun(&options);
    write_layout(&options, hosts);
    /* Or it would wait for the step that mpirun itself may be part of. Slurm before 20.11 lacks the option.
     */
    setenv("SLURM_OVERLAP", "1", true);
    /* The proxies bind the ranks. */
    setenv("SLURM_CPU_BIND", "none", true);
    const char *const arguments[] = {"--mpi=pmi2",
                                     "--export=ALL",
                                     "--overcommit",
                                     "--distribution=arbitrary",
                                     "--kill-on-bad-exit=1",
                                     "--wait=0",
                                     "--disable-status",
                                     "--quiet",
                                     formatted("--job-name=%s", basename(options.programs[0].argv.at[0])),
                                     formatted("--ntasks=%d", options_ranks(&options)),
                                     options.stdin_rank < 0 ? "--input=none"
                                                            : formatted("--input=%d", options.stdin_rank)};
    for (size_t i = 0; i < OPAL_COUNT_OF(arguments); i++)
        words_add(command, arguments[i]);
    proxy_command_write(
        command,
        &(struct proxy_task){.options = options,
                             .rank_variable = "SLURM_PROCID",
                             .size = options_ranks(&options),
                             .under_srun = true,
                             .release_signal = options.holds_ranks ? proxy_release_signal("srun") : 0});
}

/* srun itself passes on only a few signals, and answers the others with SIGKILL. */
void srun_signal_ranks(const char *step, int number)
{
    if (fork() != 0)
        return;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* It complains if the step has ended meanwhile. */
    int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3), nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    execlp("scancel", "scancel", formatted("--signal=%d", number), step, NULL);
    dup2(errors, STDERR_FILENO);
    say("cannot run scancel to signal the ranks: %s", strerror(errno));
    _exit(MPIRUN_NOT_FOUND);
}

void srun_drop_needless_notice(struct evbuffer *errors)
{
    static const char notice[] = "srun: cluster configuration lacks support for cpu binding\n";
    const unsigned char *start = evbuffer_pullup(errors, sizeof notice - 1);
    if (start && memcmp(start, notice, sizeof notice - 1) == 0)
        evbuffer_drain(errors, sizeof notice - 1);
}
