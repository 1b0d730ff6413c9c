/* The signal handlers that the library installs, none of which may outlive it.
 *
 * A program may unload the library after MPI_Finalize. Callers hold every lock, or are starting the runtime.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Like sigaction, but only until opal_signals_restore. */
void opal_signal_catch(int number, const struct sigaction *action);
/* The same, unless the program handles or ignores the signal. */
void opal_signal_catch_if_free(int number, void (*handler)(int, siginfo_t *, void *));
/* Whether that is the handler which one of those has installed. */
bool opal_signal_is_ours(int number, const struct sigaction *action);
/* Gives this thread an alternate stack, unless it has one. */
void opal_signals_add_stack(void);
/* Puts back what was there before. A handler or stack that the program has installed since is left alone. */
void opal_signals_restore(void);
