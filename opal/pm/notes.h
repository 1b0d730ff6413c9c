/* Lines that a rank writes to the mpirun above it, through a pipe, where no process table can carry them:
 * under a proxy (ompi/tools/mpirun/proxy.c), and for the checker's closing line. */
#pragma once

#include "opal/base/compiler.h"

#include <sys/types.h>

/* "PID FD INODE": who reads the pipe, and its writing end. */
#define OPAL_ENV_NOTES "ORIEL_NOTES"

#define OPAL_NOTE_INIT "init " /* and the rank's process id */
#define OPAL_NOTE_FINALIZE "finalize"
#define OPAL_NOTE_ABORT "abort " /* and the exit status */
#define OPAL_NOTE_CHECK "check " /* and the checker's closing line */

/* That line, for a job that did not get to its end. */
#define OPAL_CHECK_CUT_SHORT                                                                                 \
    "oriel check: incomplete; the ranks were checked until the job ended, before MPI_Finalize"

/* Returns the reader's process id, or 0 if there is none. Programs that this rank starts find none. */
pid_t opal_notes_open(void);
/* Under a proxy, the first tells it of MPI_Init, and the second then tells it of MPI_Finalize. */
void opal_notes_announce(void);
void opal_notes_close(void);
bool opal_notes_are_read(void);
/* The reader locks the pipe for as long as it holds the ranks for a debugger. */
bool opal_notes_are_locked(void);
/* Does nothing unless they are read. */
void opal_note(const char *format, ...) OPAL_PRINTF(1, 2);
