/* Starting ranks, each in a process group of its own that cannot outlive mpirun. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/pm/native.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

struct launch {
    const struct placement *placement;
    int segment_fd;
    int lifeline[2];
    struct rlimit open_files;
    sigset_t signal_mask;
    int rank, appnum;
    int stdio[3];
};

/* Sets errno when it says no. */
static bool is_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return false;
    errno = EISDIR;
    return !S_ISDIR(status.st_mode);
}

static const char *search_path_of(const struct program *program)
{
    for (int i = program->exports.count - 1; i >= 0; i--)
        if (strncmp(program->exports.at[i], "PATH=", 5) == 0)
            return program->exports.at[i] + 5;
    return getenv("PATH") ?: "/usr/bin:/bin";
}

/* Returns the absolute path of the first match in a list like PATH, or NULL with errno set. */
static char *search(const char *name, const char *folder_list)
{
    char *folders = formatted("%s", folder_list), *here = get_current_dir_name(), *rest = NULL, *found = NULL;
    int error = ENOENT;
    for (char *folder = strtok_r(folders, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest)) {
        char *path = *name == '/'     ? formatted("%s", name)
                     : *folder == '/' ? formatted("%s/%s", folder, name)
                                      : formatted("%s/%s/%s", here ?: ".", folder, name);
        if (is_runnable(path)) {
            found = path;
            break;
        }
        if (errno != ENOENT && errno != ENOTDIR)
            error = errno;
        free(path);
    }
    free(folders);
    free(here);
    errno = error;
    return found;
}

bool spawn_is_on_path(const char *name)
{
    char *path = search(name, getenv("PATH") ?: "");
    bool found = path;
    free(path);
    return found;
}

/* Looks along PATH, unless the name has a slash, then in the ranks' folder and in ours. */
static void resolve(struct program *program)
{
    const char *name = program->argv.at[0];
    int folder = open(program->folder ?: "/", O_PATH | O_DIRECTORY);
    if (folder < 0)
        refuse("cannot use \"%.256s\" as --wdir: %s", program->folder, strerror(errno));
    close(folder);
    char *folders =
        formatted("%s:%s:.", strchr(name, '/') ? "" : search_path_of(program), program->folder ?: "");
    program->path = search(name, folders);
    int error = errno;
    free(folders);
    if (!program->path) {
        say("cannot run \"%.256s\": %s", name, strerror(error));
        exit(error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE);
    }
}

void spawn_resolve(struct options *options)
{
    for (int i = 0; i < options->program_count; i++)
        resolve(&options->programs[i]);
}

/* When mpirun's end of the lifeline closes, however that happens, the kernel kills this process group. */
static void die_with_mpirun(const struct launch *launch, pid_t mpirun)
{
    /* Reopened, because the owner to signal belongs to the open file. */
    int lifeline = open(formatted("/proc/self/fd/%d", launch->lifeline[0]), O_RDONLY | O_NONBLOCK);
    fcntl(lifeline, F_SETOWN, -getpid());
    fcntl(lifeline, F_SETSIG, SIGKILL);
    fcntl(lifeline, F_SETFL, O_ASYNC);
    /* For a rank that closes descriptors it does not know. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != mpirun)
        _exit(EXIT_FAILURE);
}

static void set_environment(const struct job *job, const struct launch *launch, const struct program *program)
{
    const struct {
        const char *name;
        int value;
    } numbers[] = {{OPAL_ENV_RANK, launch->rank},
                   {OPAL_ENV_SIZE, job->size},
                   {OPAL_ENV_APPNUM, launch->appnum},
                   {OPAL_ENV_SEGMENT, launch->segment_fd},
                   {OPAL_ENV_OVERSUBSCRIBED, launch->placement->oversubscribed},
                   {"OMPI_COMM_WORLD_LOCAL_RANK", launch->rank},
                   {"OMPI_COMM_WORLD_NODE_RANK", launch->rank},
                   {"OMPI_COMM_WORLD_LOCAL_SIZE", job->size},
                   {"OMPI_UNIVERSE_SIZE", job->size}};
    for (int i = 0; i < program->exports.count; i++)
        putenv(program->exports.at[i]);
    for (size_t i = 0; i < OPAL_COUNT_OF(numbers); i++)
        putenv(formatted("%s=%d", numbers[i].name, numbers[i].value));
    if (program->folder)
        setenv("PWD", getcwd(NULL, 0) ?: program->folder, 1);
}

/* A signal that is already pending must meet the default action, not mpirun's handler. */
static void restore_signals(const struct launch *launch)
{
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            signal(number, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL);
}

static _Noreturn void become_rank(const struct job *job, const struct launch *launch)
{
    const struct program *program = &job->options->programs[launch->appnum];
    const struct placement *placement = launch->placement;
    setpgid(0, 0);
    for (int fd = 0; fd < 3; fd++)
        dup2(launch->stdio[fd], fd);
    die_with_mpirun(launch, job->board->launcher_pid);
    fcntl(launch->segment_fd, F_SETFD, 0);
    if (placement->cpus)
        sched_setaffinity(0, placement->set_bytes, placement->cpus[launch->rank]);
    setrlimit(RLIMIT_NOFILE, &launch->open_files);
    restore_signals(launch);
    if (!program->folder || chdir(program->folder) == 0) {
        set_environment(job, launch, program);
        execvp(program->path, program->argv.at);
    }
    say("cannot run \"%.256s\": %s", program->argv.at[0], strerror(errno));
    _exit(CANNOT_EXECUTE);
}

static void spawn_rank(struct job *job, struct launch *launch)
{
    launch->stdio[0] = streams_open_input(job, launch->rank);
    launch->stdio[1] = streams_open_output(job, launch->rank, STDOUT_FILENO);
    launch->stdio[2] = streams_open_output(job, launch->rank, STDERR_FILENO);
    pid_t pid = launch->stdio[0] < 0 || launch->stdio[1] < 0 || launch->stdio[2] < 0 ? -1 : fork();
    if (pid < 0)
        refuse("cannot start rank %d: %s", launch->rank, strerror(errno));
    if (pid == 0)
        become_rank(job, launch);
    setpgid(pid, pid);
    job->ranks[launch->rank].pid = pid;
    job->running++;
    for (int fd = 0; fd < 3; fd++)
        close(launch->stdio[fd]);
}

void spawn_all(struct job *job, const struct placement *placement)
{
    struct launch launch = {.placement = placement, .segment_fd = opal_board_create(job->size, getpid())};
    if (launch.segment_fd < 0 || !(job->board = opal_board_map(launch.segment_fd)) ||
        pipe2(launch.lifeline, O_CLOEXEC) != 0)
        refuse("cannot create the job's shared segment: %s%s", strerror(errno),
               errno == EFBIG ? " (it is sparse, but needs `ulimit -f unlimited`)" : "");
    getrlimit(RLIMIT_NOFILE, &launch.open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){launch.open_files.rlim_max, launch.open_files.rlim_max});

    sigset_t every_signal;
    sigfillset(&every_signal);
    sigprocmask(SIG_SETMASK, &every_signal, &launch.signal_mask);
    for (; launch.appnum < job->options->program_count; launch.appnum++)
        for (int i = 0; i < job->options->programs[launch.appnum].ranks; i++, launch.rank++)
            spawn_rank(job, &launch);
    sigdelset(&launch.signal_mask, SIGCHLD);
    sigprocmask(SIG_SETMASK, &launch.signal_mask, NULL);
}
