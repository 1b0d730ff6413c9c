#include "opal/base/signals.h"

#include "opal/base/fatal.h"
#include "opal/base/module.h"

#include <stdlib.h>
#include <sys/mman.h>

#define STACK_BYTES (128 << 10)

struct caught {
    struct caught *earlier;
    int number;
    struct sigaction before, ours;
};

static struct caught *latest;
static void *stack;

void opal_signal_catch(int number, const struct sigaction *action)
{
    struct caught *caught = opal_malloc(sizeof *caught);
    *caught = (struct caught){.earlier = latest, .number = number, .ours = *action};
    sigaction(number, action, &caught->before);
    latest = caught;
}

void opal_signal_catch_if_free(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction present,
        ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    if (sigaction(number, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
        opal_signal_catch(number, &ours);
}

bool opal_signal_is_ours(int number, const struct sigaction *action)
{
    for (const struct caught *caught = latest; caught; caught = caught->earlier)
        if (caught->number == number && caught->ours.sa_sigaction == action->sa_sigaction)
            return true;
    return false;
}

void opal_signals_add_stack(void)
{
    stack_t present;
    if (sigaltstack(NULL, &present) != 0 || !(present.ss_flags & SS_DISABLE))
        return;
    void *memory = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED && sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = STACK_BYTES}, NULL) == 0)
        stack = memory;
}

/* A stack that is another thread's, or that the program has set aside for later, stays mapped. */
static void remove_stack(void)
{
    stack_t present;
    if (stack && sigaltstack(NULL, &present) == 0 && present.ss_sp == stack &&
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        munmap(stack, STACK_BYTES);
    stack = NULL;
}

void opal_signals_restore(void)
{
    for (struct caught *caught; (caught = latest); free(caught)) {
        struct sigaction present;
        latest = caught->earlier;
        sigaction(caught->number, NULL, &present);
        if (present.sa_sigaction == caught->ours.sa_sigaction)
            sigaction(caught->number, &caught->before, NULL);
        else /* Whoever replaced our handler may call it, or put it back. */
            opal_keep_loaded((void *)caught->ours.sa_sigaction);
    }
    remove_stack();
}
