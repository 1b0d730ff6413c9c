/* Loading libfabric, and the settings that it reads from the environment. */
#include "opal/transport/ofi/library.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/utsname.h>

#define STANDARD_SIGNALS 32
#define FEWEST_PEERS 16

static struct sigaction handlers_before[STANDARD_SIGNALS];

/* Before Linux 5.12, a parent that writes to a pinned page after a fork gets a copy, and the card does not.
 */
static bool fork_keeps_pinned_pages(void)
{
    struct utsname kernel;
    uname(&kernel);
    char *rest;
    long major = strtol(kernel.release, &rest, 10);
    return major > 5 || (major == 5 && strtol(rest + 1, NULL, 10) >= 12);
}

static void set_variables(void)
{
    /* On Omni-Path it keeps jobs apart. */
    char uuid[33];
    snprintf(uuid, sizeof uuid, "%016" PRIx64 "%016" PRIx64, opal_job.id, ~opal_job.id);
    setenv("FI_OPX_UUID", uuid, false);
    /* Queues are sized by it. The usual 1,024 is too much for some cards, and too little for some jobs. */
    char peers[16];
    snprintf(peers, sizeof peers, "%d", OPAL_MAX(opal_job.size, FEWEST_PEERS));
    setenv("FI_UNIVERSE_SIZE", peers, false);
    /* A flood of messages would otherwise use up what Slingshot's card can match, which may hang the job. */
    setenv("FI_CXI_RX_MATCH_MODE", "hybrid", false);
    /* The ranks of a node have our own shared memory, which leaves no file behind. */
    setenv("FI_EFA_ENABLE_SHM_TRANSFER", "0", false);
    /* Two cores that copy through a pipeline of buffers take half the time of cross-memory attach. */
    setenv("FI_SHM_DISABLE_CMA", "1", false);
    /* A peer's first operation would wait for up to 10 ms, with our helper awake. */
    setenv("FI_OFI_RXM_CM_PROGRESS_INTERVAL", "500", false);
    /* That is what verbs gets anyway. Over tcp, the usual 4,096 buffers take 50 MiB more of each rank. */
    setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", false);
    if (!fork_keeps_pinned_pages()) {
        setenv("RDMAV_FORK_SAFE", "1", false);
        setenv("CXI_FORK_SAFE", "1", false);
        setenv("CXI_FORK_SAFE_HP", "1", false);
    }
}

void ofi_restore_signals(void)
{
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (number != SIGKILL && number != SIGSTOP)
            sigaction(number, &handlers_before[number], NULL);
}

const char *ofi_load(void)
{
    set_variables();
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &handlers_before[number]);
    void *library = dlopen(OFI_LIBRARY, RTLD_NOW);
    /* Debian's brings in a library that takes six signals, and answers each with a file in the job's folder.
     */
    ofi_restore_signals();
#define OFI_LOAD(name) &&(ofi.name = (__typeof__(ofi.name))dlsym(library, #name))
    return library OFI_FUNCTIONS(OFI_LOAD) ? NULL : dlerror();
}
