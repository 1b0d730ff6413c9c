/* The heap may be corrupt or locked, so the handlers only collect addresses. The program lib/oriel/backtrace
 * looks up their lines. */
#include "opal/base/backtrace.h"

#include "opal/base/module.h"
#include "opal/base/python_frames.h"
#include "opal/base/signals.h"
#include "opal/base/syscalls.h"
#include "opal/base/timing.h"
#include "opal/base/unwind.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_FRAMES 48

static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static char printer[PATH_MAX], heading[128], frames[32768];
static int own_rank;
static uintptr_t interpreter;
/* The thread that is using the buffers above. */
static _Atomic pid_t writer;

/* In a copy of the process, because the interpreter may be damaged, or locked by another thread. */
static void append_python_frames(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    size_t used = strlen(frames);
    /* Unlike fork, this runs none of the program's handlers. */
    pid_t copy = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (copy == 0) {
        signal(SIGALRM, SIG_DFL);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        alarm(OPAL_PYTHON_STACK_PATIENCE_S);
        opal_python_frames(frames + used, OPAL_MIN(sizeof frames - used, PIPE_BUF), MOST_FRAMES);
        _exit(write(ends[1], frames + used, strlen(frames + used)) < 0);
    }
    close(ends[1]);
    if (copy > 0 && waitpid(copy, NULL, 0) != 0) {
        ssize_t bytes = read(ends[0], frames + used, sizeof frames - used - 1);
        frames[used + OPAL_MAX(bytes, 0)] = '\0';
    }
    close(ends[0]);
}

static void collect_frames(void)
{
    static struct opal_unwound unwound[MOST_FRAMES];
    static char program[PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        *program = '?';
    int count = opal_unwind(unwound, MOST_FRAMES), first = 0;
    while (first < count && !unwound[first].interrupted)
        first++;
    const char *python = opal_object_at(interpreter).path;
    bool in_program = false;
    *frames = '\0';
    for (int i = first < count ? first : 0; i < count; i++) {
        struct opal_object object = opal_object_at(unwound[i].address - 1);
        const char *path = !object.path ? "?" : *object.path ? object.path : program;
        size_t used = strlen(frames);
        bool in_libc = strstr(path, "/libc.so");
        /* What lies beyond is the start of the process or thread. */
        if ((in_libc && in_program && count - i <= 3 && count < MOST_FRAMES) ||
            used + strlen(path) + PIPE_BUF > sizeof frames)
            break;
        in_program |= !in_libc;
        if (!python || object.path != python || i == first)
            snprintf(frames + used, sizeof frames - used, "%#" PRIxPTR "\t%s\n",
                     unwound[i].address - 1 - object.bias, path);
    }
    if (python)
        append_python_frames();
}

static void run_printer(void)
{
    collect_frames();
    pid_t child;
    if (posix_spawn(&child, printer, NULL, NULL, (char *[]){printer, heading, frames, NULL}, environ) == 0)
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            ;
    else
        dprintf(STDERR_FILENO, "%s\n%s", heading, frames);
}

/* False if this thread has crashed while printing. */
static bool take_turn(void)
{
    for (pid_t holder = 0; !atomic_compare_exchange_strong(&writer, &holder, opal_gettid()); holder = 0) {
        if (holder == opal_gettid())
            return false;
        usleep(10000);
    }
    return true;
}

static void on_crash(int number, siginfo_t *about, void *context)
{
    (void)context;
    static const char *const names[] = {[SIGSEGV] = "a segmentation fault",
                                        [SIGBUS] = "a bus error",
                                        [SIGFPE] = "an arithmetic error",
                                        [SIGILL] = "an illegal instruction",
                                        [SIGABRT] = "an abort"};
    bool is_fault = about && about->si_code > 0;
    if (take_turn()) {
        int used = snprintf(heading, sizeof heading, "rank %d crashed with %s", own_rank, names[number]);
        if (is_fault && (number == SIGSEGV || number == SIGBUS))
            snprintf(heading + used, sizeof heading - used, ", on address 0x%" PRIxPTR,
                     (uintptr_t)about->si_addr);
        run_printer();
    }
    /* A fault happens again on return, so a core dump shows it as it was. */
    signal(number, SIG_DFL);
    if (!is_fault)
        raise(number);
}

static void on_request(int number, siginfo_t *about, void *context)
{
    (void)about, (void)context;
    int error = errno;
    if (take_turn()) {
        snprintf(heading, sizeof heading, "rank %d is", own_rank);
        run_printer();
        atomic_store(&writer, 0);
    }
    signal(number, SIG_IGN);
    errno = error;
}

void opal_backtrace_init(int rank, bool on_request_too)
{
    own_rank = rank;
    interpreter = opal_python_address();
    opal_module_path("backtrace", printer);
    /* A stack that has overflowed leaves a handler no room. */
    opal_signals_add_stack();
    for (size_t i = 0; i < OPAL_COUNT_OF(crashes); i++)
        opal_signal_catch_if_free(crashes[i], on_crash);
    if (on_request_too)
        opal_signal_catch_if_free(OPAL_BACKTRACE_SIGNAL, on_request);
}
