/* Jobs that a cluster's launcher starts, through PMI-1 or PMIx. */
#include "opal/base/fatal.h"
#include "opal/base/module.h"
#include "opal/pm/manager.h"
#include "opal/pm/store.h"

#include <stdlib.h>

#define CARD_KEY "oriel-card"

static const struct opal_store *store;

static void exchange(const void *card, size_t bytes)
{
    store->put(CARD_KEY, card, bytes);
    store->fence();
}

static void barrier(void)
{
    store->fence();
}

static size_t read_card(int rank, char card[OPAL_CARD_BYTES])
{
    return store->get(rank, CARD_KEY, card, OPAL_CARD_BYTES);
}

static const struct opal_store *load_pmix(void)
{
    char error[300];
    if (!getenv("PMIX_RANK") || !getenv("PMIX_NAMESPACE"))
        return NULL;
    const struct opal_store *pmix = opal_module_load("pmix", "opal_store_pmix", error, sizeof error);
    if (!pmix)
        opal_fatal("MPI_Init: the launcher speaks PMIx, but Oriel's PMIx module is missing: %s", error);
    return pmix;
}

static void refuse_slurm_without_pmi(void)
{
    int tasks = getenv("SLURM_STEP_NUM_TASKS") ? opal_pm_number_from("SLURM_STEP_NUM_TASKS") : 1;
    if (tasks > 1) {
        opal_job.rank = opal_pm_number_from("SLURM_PROCID");
        opal_fatal("MPI_Init: srun started %d tasks with no PMI, so they cannot find each other; use "
                   "`srun --mpi=pmix` or `srun --mpi=pmi2`",
                   tasks);
    }
}

const struct opal_manager *opal_pm_join_cluster(void)
{
    static struct opal_manager manager = {.exchange = exchange, .card = read_card, .barrier = barrier};
    /* An outer launcher's variables may be inherited, but its PMI-1 socket is not, so that test goes first.
     */
    store = opal_store_pmi1() ?: load_pmix();
    if (!store) {
        refuse_slurm_without_pmi();
        return NULL;
    }
    struct opal_identity identity = store->open(opal_fatal);
    opal_job.rank = identity.rank;
    opal_job.size = identity.size;
    opal_job.appnum = identity.appnum;
    opal_node_join(store, identity.node_leader);
    manager.leave = store->close;
    manager.abort = store->abort;
    return &manager;
}
