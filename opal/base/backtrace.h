/* Printing a rank's backtrace from a signal handler: when it crashes, and when mpirun asks. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Sent once by mpirun --get-stack-traces. A rank catches it until it has printed its backtrace. */
#define OPAL_BACKTRACE_SIGNAL (SIGRTMIN + 9)

/* Takes only those signals that nobody else has. A crash goes on to its default action afterwards. */
void opal_backtrace_init(int rank, bool on_request_too);
