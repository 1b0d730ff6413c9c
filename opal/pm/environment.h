/* What launchers' variables say of this process, whether or not their servers can be reached. */
#pragma once

#include "opal/base/compiler.h"

/* Ends the process, naming the cause, if the variables say that it is one of several ranks. */
void opal_pm_refuse_to_run_alone(void);

/* A rank's children inherit its variables, but are no part of its job. The rank calls the first, so that the
 * second is true in them until another launcher changes the variables. */
void opal_pm_claim_environment(void);
bool opal_pm_environment_is_claimed(void);
