/* Starting the base, and ending the windows that a program leaves open at MPI_Finalize. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/locks.h"
#include "ompi/mca/osc/base/providers.h"
#include "ompi/mca/osc/framework.h"
#include "opal/shmem/xpmem.h"

const struct osc_shared_provider *osc_shared;
const struct osc_message_provider *osc_messages;
_Atomic bool ompi_osc_copies_short_puts;

void osc_base_init(const struct osc_shared_provider *shared, const struct osc_message_provider *messages)
{
    osc_shared = shared;
    osc_messages = messages;
    opal_am_register(OMPI_AM_TREE, osc_flag_tree_take_message, OPAL_AM_IS_REQUEST | OPAL_AM_USES_NETWORK);
}

/* Peers may still need a lock that the program never released, and none may be left answering us. */
void ompi_osc_stop(void)
{
    ompi_osc_deferred_lock = NULL;
    for (struct osc_module *module = LIST_FIRST(&osc_modules); module; module = LIST_NEXT(module, link)) {
        osc_fence_finish_if_opening(module);
        module->window->lock_all.counted = true;
        osc_unlock_all(module);
    }
    opal_xpmem_end_imports();
}

void ompi_osc_drain(void)
{
    for (struct osc_module *module = LIST_FIRST(&osc_modules); module; module = LIST_NEXT(module, link))
        osc_flag_tree_await_idle(module);
    opal_xpmem_end_exports();
}
