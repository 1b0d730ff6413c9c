/* Naming the cause when a window's memory has been unmapped while the window still exposes it. */
#include "ompi/mca/osc/base/module.h"
#include "opal/base/fatal.h"
#include "opal/base/signals.h"
#include "opal/base/timing.h"
#include "opal/shmem/xpmem.h"

#include <unistd.h>

/* The cause, and its cure. */
#define GONE "that memory is not mapped; free or unmap it only after %s"

OPAL_THREAD_LOCAL const struct osc_peer *volatile osc_served_peer;

static struct sigaction before_segv, before_bus;

static bool exposes(const struct osc_module *module, uintptr_t address)
{
    const struct ompi_osc_window *window = module->window;
    if (module->regions)
        return module->control && osc_regions_hold_unlocked(module, address);
    return address - (uintptr_t)window->base < (uintptr_t)window->bytes;
}

static const char *release_call(const struct osc_module *module)
{
    return module->regions ? "MPI_Win_detach" : "MPI_Win_free";
}

/* Finding the line that made a window takes more stack than a signal handler has. */
static const char *label_of(const struct osc_module *module)
{
    static char label[MPI_MAX_OBJECT_NAME + 16];
    snprintf(label, sizeof label, *module->window->name ? "window \"%s\"" : "window%s", module->window->name);
    return label;
}

/* The process is about to end, so this takes no lock, and uses stdio although it is a signal handler. */
static void name_cause(void *address)
{
    const struct osc_peer *origin = osc_served_peer;
    if (origin && exposes(origin->module, (uintptr_t)address))
        opal_fatal("rank %d accesses %p in this rank's %s, but " GONE, osc_process_of(origin), address,
                   label_of(origin->module), release_call(origin->module));
    for (const struct osc_module *module = LIST_FIRST(&osc_modules); module; module = LIST_NEXT(module, link))
        if ((module->regions || module->window->base) && exposes(module, (uintptr_t)address)) {
            fprintf(stderr, "rank %d: something accesses %p in this rank's %s, but " GONE "\n", opal_job.rank,
                    address, label_of(module), release_call(module));
            return;
        }
}

static void name_xpmem_cause(void *mapped)
{
    int process;
    uint64_t address;
    if (!opal_xpmem_find_owner(mapped, &process, &address))
        return;
    sleep(OPAL_XPMEM_FAULT_GRACE_S);
    opal_fatal("this rank accesses %#" PRIx64 " in rank %d's window, but that rank has ended or " GONE,
               address, process, "MPI_Win_free or MPI_Win_detach");
}

static void on_fault(int number, siginfo_t *facts, void *context)
{
    const struct sigaction *earlier = number == SIGSEGV ? &before_segv : &before_bus;
    if (number == SIGSEGV && facts->si_code == SEGV_MAPERR)
        name_cause(facts->si_addr);
    else if (number == SIGBUS && facts->si_code == BUS_ADRERR)
        name_xpmem_cause(facts->si_addr);
    if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, facts, context);
    } else if (earlier->sa_handler != SIG_DFL && earlier->sa_handler != SIG_IGN) {
        earlier->sa_handler(number);
    } else {
        /* A real fault happens again on return, and then meets the default action. One that was sent does
         * not. */
        sigaction(number, earlier, NULL);
        if (facts->si_code <= 0)
            raise(number);
    }
}

static void watch(int number, struct sigaction *earlier, bool *is_watching)
{
    if (*is_watching)
        return;
    *is_watching = true;
    sigaction(number, NULL, earlier);
    struct sigaction ours = *earlier;
    ours.sa_sigaction = on_fault;
    ours.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    opal_signal_catch(number, &ours);
}

void osc_watch_for_faults(void)
{
    static bool is_watching;
    watch(SIGSEGV, &before_segv, &is_watching);
}

void osc_watch_for_xpmem_faults(void)
{
    static bool is_watching;
    watch(SIGBUS, &before_bus, &is_watching);
}
