/* Running the program's callbacks under no lock of ours.
 *
 * A callback may wait for a lock of the program's, whose holder is about to call MPI. So the thread steps out
 * of the library for as long as the callback runs, and state may change meanwhile as it does across a wait.
 * The caller converts handles first, and holds a reference to whatever it uses afterwards. */
#pragma once

#include "ompi/errhandler/errhandler.h"
#include "opal/wait/wait.h"

#define OMPI_CALL_BACK(statement)                                                                            \
    do {                                                                                                     \
        struct ompi_call outer_ = ompi_call;                                                                 \
        ompi_call.is_nested = true;                                                                          \
        struct opal_absence absence_ = opal_step_out();                                                      \
        statement;                                                                                           \
        opal_step_in(absence_);                                                                              \
        ompi_call = outer_;                                                                                  \
    } while (0)
