/* The monitor's thread, and what sets rank 0's to work. */
#include "opal/base/signals.h"
#include "opal/monitor/protocol.h"
#include "opal/pm/native.h"
#include "opal/pm/pm.h"
#include "opal/wait/helper.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_t thread;
static bool has_thread;
static pid_t own_pid;
static uint64_t time_limit_ns;
static _Atomic bool is_stopping, is_table_wanted, is_hang_suspected;
static char *_Atomic table_of_the_hang;

bool monitor_is_stopping(void)
{
    return atomic_load(&is_stopping);
}

/* One write keeps the table whole, and takes none of the program's locks on stderr. */
static void print_table(const char *heading)
{
    char *table = monitor_gather_table(), *whole;
    int bytes = table && !monitor_is_stopping() ? asprintf(&whole, "%s\n%s", heading, table) : -1;
    for (ssize_t at = 0, written; at < bytes && (written = write(STDERR_FILENO, whole + at, bytes - at)) > 0;)
        at += written;
    if (bytes >= 0)
        free(whole);
    free(table);
}

static void *ask_when_told(void *unused)
{
    while (!monitor_is_stopping() && !atomic_load(&table_of_the_hang)) {
        if (time_limit_ns && opal_now_ns() >= time_limit_ns) {
            time_limit_ns = 0;
            print_table("At the time limit, this is what the ranks are doing:");
        } else if (atomic_exchange(&is_table_wanted, false)) {
            print_table("This is what the ranks are doing:");
        } else if (atomic_exchange(&is_hang_suspected, false)) {
            if (monitor_look_for_hang())
                atomic_store(&table_of_the_hang, monitor_gather_table());
        } else {
            monitor_wait(time_limit_ns);
            /* Whatever comes between rounds is late, or a stranger's. */
            monitor_receive(&(struct monitor_reply){0});
        }
    }
    return unused;
}

static void *answer_when_asked(void *unused)
{
    while (!monitor_is_stopping())
        monitor_wait(0);
    return unused;
}

/* Launchers send the signal to every rank, and one table is enough. A forked child is no rank. */
static void on_status_signal(int number, siginfo_t *about, void *context)
{
    (void)about, (void)context;
    int error = errno;
    if (getpid() != own_pid) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (opal_job.rank == 0) {
        atomic_store(&is_table_wanted, true);
        monitor_wake();
    }
    errno = error;
}

static uint64_t read_time_limit(void)
{
    const char *text = getenv(OPAL_ENV_TIME_LIMIT);
    if (!text)
        return 0;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t left_ms = strtoll(text, NULL, 10) - (now.tv_sec * 1000 + now.tv_nsec / 1000000);
    return opal_now_ns() + OPAL_MAX(left_ms, 0) * UINT64_C(1000000);
}

void opal_monitor_start(void)
{
    if (!opal_job.has_cluster_launcher)
        return;
    own_pid = getpid();
    time_limit_ns = read_time_limit();
    has_thread = opal_job.local_rank == 0 && monitor_open_waker() &&
                 !opal_thread_spawn(&thread, opal_job.rank == 0 ? ask_when_told : answer_when_asked, NULL);
    opal_signal_catch_if_free(SIGUSR1, on_status_signal);
}

void opal_monitor_stop(void)
{
    atomic_store(&is_stopping, true);
    monitor_wake();
    if (has_thread)
        pthread_join(thread, NULL);
    monitor_close_sockets();
    monitor_forget_nodes();
    free(atomic_exchange(&table_of_the_hang, NULL));
}

bool opal_monitor_suspect_hang(void)
{
    atomic_store(&is_hang_suspected, true);
    monitor_wake();
    return atomic_load(&table_of_the_hang);
}

void opal_monitor_print_hang(FILE *file)
{
    fputs(atomic_load(&table_of_the_hang), file);
}
