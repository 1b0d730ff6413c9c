/* Our end of the ranks' notes (opal/pm/notes.h), and the line with which --check ends. */
#include "opal/pm/notes.h"

#include "ompi/tools/mpirun/mpirun.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int ends[2];
static struct evbuffer *unread;
static char *summary;

int notes_open(void)
{
    struct stat status;
    if (pipe2(ends, O_CLOEXEC) != 0 || fstat(ends[1], &status) != 0)
        refuse("cannot make a pipe for the ranks' notes: %s", strerror(errno));
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    fcntl(ends[1], F_SETFD, 0);
    putenv(formatted(OPAL_ENV_NOTES "=%d %d %llu", getpid(), ends[1], (unsigned long long)status.st_ino));
    unread = evbuffer_new();
    return ends[0];
}

void notes_read(void (*take)(const char *note))
{
    while (evbuffer_read(unread, ends[0], -1) > 0)
        ;
    for (char *line; (line = evbuffer_readln(unread, NULL, EVBUFFER_EOL_LF)); free(line))
        take(line);
}

void notes_hold_ranks(void)
{
    if (flock(ends[0], LOCK_EX) != 0)
        refuse("cannot hold the ranks for the debugger: %s", strerror(errno));
}

void notes_release_ranks(void)
{
    if (unread)
        flock(ends[0], LOCK_UN);
}

/* A script that is the only rank may run several jobs, and each has its line. */
void notes_keep_summary(const char *note)
{
    if (!starts_with(note, OPAL_NOTE_CHECK))
        return;
    char *earlier = summary;
    summary = formatted("%s%s%s", earlier ?: "", earlier ? "\n" : "", note + strlen(OPAL_NOTE_CHECK));
    free(earlier);
}

const char *notes_closing_line(bool was_cut_short, int *exit_status)
{
    if (summary)
        return summary;
    if (was_cut_short)
        return OPAL_CHECK_CUT_SHORT;
    *exit_status = *exit_status ?: EXIT_FAILURE;
    return "oriel check: nothing was checked, because no rank ran on Oriel with the checker on";
}
