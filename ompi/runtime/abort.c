/* Ending the job with a message, and the place in the program that led to it. */
#include "ompi/checker/checker.h"
#include "ompi/errhandler/errhandler.h"
#include "ompi/runtime/runtime.h"
#include "opal/base/stack.h"
#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/wait/vci.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char report[4096];
static int exit_status;

/* Finding the stack takes locks, Python's among them, that another thread may never release. */
static void give_up_on_the_stack(int number)
{
    (void)number;
    _exit(write(STDERR_FILENO, report, strlen(report)) < 0 ? EXIT_FAILURE : exit_status);
}

void ompi_runtime_abort(int code, const char *format, ...)
{
    char message[512], rank[32] = "", places[sizeof report - sizeof message - sizeof rank] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (opal_job.proc)
        snprintf(rank, sizeof rank, "rank %d: ", opal_job.rank);
    snprintf(report, sizeof report, "%s%s\n", rank, message);
    /* An exit status has eight bits, and a failure must not read as success. */
    exit_status = code % 256 || !code ? code & 255 : EXIT_FAILURE;
    fflush(stdout);

    signal(SIGALRM, give_up_on_the_stack);
    alarm(OPAL_ABORT_STACK_PATIENCE_S);
    opal_enter_more(OPAL_ALL_LOCKS);
    FILE *text = fmemopen(places, sizeof places - 1, "w");
    if (text) {
        opal_stack_print(text, opal_stack_here(ompi_call.return_address), "  ");
        fclose(text);
    }
    alarm(0);
    ompi_checker_abort();
    fprintf(stderr, "%s%s\n%s", rank, message, places);
    opal_pm_abort(exit_status);
}
