/* Waiting for an engine whose ranks have proxies (proxy.c). Their marked lines come out of its standard
 * error, and decide the exit status as supervise.c does on one host. A proxy that fails makes the engine end
 * the job. */
#include "ompi/tools/mpirun/proxy.h"
#include "ompi/tools/mpirun/sinks.h"
#include "opal/base/timing.h"
#include "opal/pm/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_BACKLOG = 16 << 20, LONGEST_NOTE = 1024 };
static const struct timeval grace_for_ranks = OPAL_TIMEVAL_OF_MS(OPAL_GRACE_FOR_FAR_RANKS_MS),
                            grace_for_engine = OPAL_TIMEVAL_OF_MS(OPAL_GRACE_FOR_ENGINE_MS);
static const struct timeval grace_for_reader = OPAL_TIMEVAL_OF_MS(OPAL_GRACE_FOR_READER_MS);

static struct job job;
static pid_t engine;
static char *slurm_step;
static struct event *readable;
static struct evbuffer *unread;
static int exit_status, engine_status, release_signal, started_rank = -1, absent_rank = -1;
static bool ending, aborted, has_warned, waiting_for_reader = true;

static void on_grace_over(evutil_socket_t fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    if (engine)
        kill(engine, SIGTERM);
}

/* srun waits long for ranks that ignore a signal, and kills them on SIGTERM. Other engines kill them soon by
 * themselves, and a second signal meanwhile makes them drop output, or crash. */
static void end_job(int status)
{
    const struct timeval *grace = engine_is_srun(job.options) ? &grace_for_ranks : &grace_for_engine;
    exit_status = exit_status ?: status;
    ending = true;
    event_base_once(job.events, -1, EV_TIMEOUT, on_grace_over, NULL, grace);
}

static void signal_ranks(int number)
{
    if (slurm_step)
        srun_signal_ranks(slurm_step, number);
    else if (engine)
        kill(engine, number);
}

/* Other engines hear of a failure from the proxy's exit. */
static void fail(int status)
{
    if (slurm_step)
        signal_ranks(SIGTERM);
    end_job(status);
}

static void judge_exit(int rank, char *facts)
{
    pid_t pid = (pid_t)strtol(facts, &facts, 10);
    enum opal_rank_state state = strtol(facts, &facts, 10);
    int status = (int)strtol(facts, NULL, 10);
    struct ending its = ending_of(rank, pid, state, status);
    /* Ranks that lose their connection to this one may have been heard first. */
    if (aborted && its.ends_the_job &&
        !(WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM))) {
        aborted = ending = false;
        exit_status = 0;
    }
    if (!its.status) {
        absent_rank = rank;
    } else if (!ending && (its.ends_the_job || !exit_status)) {
        output_say("%s", its.text);
        exit_status = exit_status ?: its.status;
        if (its.ends_the_job)
            fail(its.status);
    }
    free(its.text);
}

static void add_process(int rank, char *facts)
{
    int size = (int)strtol(facts, &facts, 10);
    pid_t pid = (pid_t)strtol(facts, &facts, 10);
    facts += *facts == ' ';
    const char *host = strsep(&facts, " ");
    if (debugger_add_rank(job.options, rank, size, host, pid, facts ?: "") && job.options->holds_ranks)
        signal_ranks(release_signal);
}

static void take_note(char *line)
{
    char *note;
    int rank = (int)strtol(line, &note, 10);
    note += *note == ' ';
    notes_keep_summary(note);
    if (starts_with(note, PROXY_STEP)) {
        slurm_step = formatted("%s", note + strlen(PROXY_STEP));
    } else if (starts_with(note, PROXY_PROCESS)) {
        add_process(rank, note + strlen(PROXY_PROCESS));
    } else if (starts_with(note, PROXY_WARNING) && !has_warned) {
        has_warned = true;
        output_say("%s", note + strlen(PROXY_WARNING));
    } else if (starts_with(note, PROXY_EXIT)) {
        judge_exit(rank, note + strlen(PROXY_EXIT));
    } else if (starts_with(note, OPAL_NOTE_INIT)) {
        started_rank = rank;
    } else if (starts_with(note, OPAL_NOTE_ABORT) && !ending) {
        aborted = true;
        fail((int)strtol(note + strlen(OPAL_NOTE_ABORT), NULL, 10));
    }
    if (!ending && absent_rank >= 0 && started_rank >= 0) {
        output_say("rank %d exited without calling MPI_Init, though rank %d called it", absent_rank,
                   started_rank);
        /* No proxy has failed, so the engine would not know. */
        signal_ranks(SIGTERM);
        end_job(EXIT_FAILURE);
    }
}

static void pass_on(size_t bytes)
{
    struct sink *sink = sink_for(STDERR_FILENO);
    if (bytes)
        sink->open_line = evbuffer_pullup(unread, (ssize_t)bytes)[bytes - 1] != '\n';
    evbuffer_remove_buffer(unread, sink->queued, bytes);
    sink_flush(sink);
}

/* Passes on everything but the marked lines, and holds back only what may turn out to be one. */
static void sift(void)
{
    for (size_t mark = strlen(PROXY_MARK);;) {
        ssize_t start = evbuffer_search(unread, PROXY_MARK, 1, NULL).pos;
        pass_on(start < 0 ? evbuffer_get_length(unread) : (size_t)start);
        size_t bytes = OPAL_MIN(evbuffer_get_length(unread), LONGEST_NOTE);
        if (!bytes)
            return;
        char *text = (char *)evbuffer_pullup(unread, (ssize_t)bytes), *end = memchr(text, '\n', bytes);
        if (memcmp(text, PROXY_MARK, OPAL_MIN(bytes, mark)) != 0 || (!end && bytes == LONGEST_NOTE)) {
            pass_on(1);
            continue;
        }
        if (!end)
            return;
        *end = '\0';
        take_note(text + mark);
        evbuffer_drain(unread, end + 1 - text);
    }
}

/* Returns whether there may be more to read now. */
static bool read_errors(void)
{
    int bytes = evbuffer_read(unread, event_get_fd(readable), -1);
    srun_drop_needless_notice(unread);
    sift();
    if (bytes == 0 || sink_backlog(sink_for(STDERR_FILENO)) > LONGEST_BACKLOG)
        event_del(readable);
    return bytes > 0;
}

static void on_errors(evutil_socket_t fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    read_errors();
}

static void read_again(struct sink *sink)
{
    (void)sink;
    if (engine)
        event_add(readable, NULL);
}

static void on_reader_too_late(evutil_socket_t fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    waiting_for_reader = false;
}

static void on_signal(evutil_socket_t fd, short what, void *unused)
{
    (void)what, (void)unused;
    for (struct signalfd_siginfo about; read(fd, &about, sizeof about) == sizeof about;) {
        int number = (int)about.ssi_signo;
        if (number == SIGCHLD || (number == SIGPIPE && ending))
            continue;
        /* What comes from the terminal has reached the engine too. */
        if (about.ssi_code != SI_KERNEL)
            signal_ranks(number == SIGPIPE ? SIGTERM : number);
        if (number != SIGUSR1 && number != SIGUSR2 && number != SIGALRM) {
            end_job(128 + number);
            event_base_once(job.events, -1, EV_TIMEOUT, on_reader_too_late, NULL, &grace_for_reader);
        }
    }
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == engine) {
            engine = 0;
            engine_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        }
    }
}

static void on_backtraces_due(evutil_socket_t fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    signal_ranks(SIGTERM);
    end_job(ETIMEDOUT);
}

/* Rank 0 says what the ranks are doing, and the proxies ask for the backtraces, by their own clocks. */
static void on_timeout(evutil_socket_t fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    if (ending)
        return;
    output_say("the job ran past its time limit of %d s", job.options->timeout_seconds);
    ending = true;
    exit_status = exit_status ?: ETIMEDOUT;
    event_base_once(job.events, -1, EV_TIMEOUT, on_backtraces_due, NULL,
                    &(struct timeval)OPAL_TIMEVAL_OF_MS(job.options->stack_traces
                                                            ? OPAL_TIME_FOR_STACKS_MS
                                                            : 1000 * OPAL_TIME_FOR_THE_TABLE_S));
}

static void watch_signals(sigset_t *earlier_mask)
{
    static const int numbers[] = {SIGCHLD, SIGINT,  SIGTERM, SIGHUP, SIGQUIT,
                                  SIGPIPE, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < OPAL_COUNT_OF(numbers); i++)
        sigaddset(&watched, numbers[i]);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler == SIG_IGN)
        sigdelset(&watched, SIGHUP); /* under nohup */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &watched, earlier_mask);
    job_watch(&job, signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK), on_signal);
}

static void start_engine(char **command)
{
    sigset_t signal_mask;
    int errors[2];
    watch_signals(&signal_mask);
    report_pid(job.options->pid_channel);
    pid_t mpirun = getpid();
    if (pipe2(errors, O_CLOEXEC) != 0 || (engine = fork()) < 0)
        refuse("cannot run %s: %s", command[0], strerror(errno));
    if (engine == 0) {
        dup2(errors[1], STDERR_FILENO);
        spawn_die_with(mpirun, SIGTERM);
        sigprocmask(SIG_SETMASK, &signal_mask, NULL);
        execvp(command[0], command);
        say("cannot run %s: %s", command[0], strerror(errno));
        _exit(EXIT_FAILURE);
    }
    close(errors[1]);
    evutil_make_socket_nonblocking(errors[0]);
    unread = evbuffer_new();
    readable = job_watch(&job, errors[0], on_errors);
}

int follow_engine(const struct options *options, char **command)
{
    job = (struct job){.options = options};
    release_signal = proxy_release_signal(command[0]);
    job_open(&job);
    sink_for(STDERR_FILENO)->on_emptied = read_again;
    start_engine(command);
    if (engine_is_srun(options) && options->timeout_seconds)
        event_base_once(job.events, -1, EV_TIMEOUT, on_timeout, NULL,
                        &(struct timeval){.tv_sec = options->timeout_seconds});
    while (engine)
        event_base_loop(job.events, EVLOOP_ONCE);
    /* Something that the engine has left running, such as a shared ssh, may keep the pipe open. */
    while (read_errors() && sink_backlog(sink_for(STDERR_FILENO)) < 2 * LONGEST_BACKLOG)
        ;
    event_del(readable);
    pass_on(evbuffer_get_length(unread));
    if (!aborted)
        exit_status = exit_status ?: engine_status;
    if (options->check)
        output_print_line(notes_closing_line(started_rank >= 0 && (ending || engine_status), &exit_status));
    while (!output_is_delivered() && waiting_for_reader)
        event_base_loop(job.events, EVLOOP_ONCE);
    return exit_status;
}
