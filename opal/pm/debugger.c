/* A rank's side of the MPIR process acquisition interface. The table of ranks is the launcher's. */
#include "opal/base/timing.h"
#include "opal/pm/manager.h"
#include "opal/pm/notes.h"

#include <unistd.h>

/* A debugger sets this to let one rank go on before the launcher releases them all. */
OPAL_EXPORT volatile int MPIR_debug_gate;

void opal_pm_wait_for_debugger(const struct opal_manager *manager)
{
    while (!MPIR_debug_gate && (opal_notes_are_locked() || (manager->is_held && manager->is_held())))
        usleep(OPAL_DEBUGGER_RECHECK_MS * 1000);
}
