#include "ompi/checker/sites.h"

#include "ompi/errhandler/errhandler.h"
#include "opal/base/fatal.h"

#define BUCKETS 4093

struct known {
    const void *place; /* a stack, or a return address */
    const char *call;
    struct check_site *site;
    struct known *next;
};

struct check_site *check_site_new(const char *call, struct opal_stack *stack)
{
    struct check_site *site = opal_calloc(1, sizeof *site);
    site->stack = stack;
    snprintf(site->call, sizeof site->call, "%s", call);
    return site;
}

static struct check_site *look_up(const void *place, const char *call, struct opal_stack *stack)
{
    static struct known *buckets[BUCKETS];
    static uint32_t site_count;
    struct known **bucket = &buckets[(uintptr_t)place % BUCKETS], *known = *bucket;
    while (known && (known->place != place || known->call != call))
        known = known->next;
    if (known)
        return known->site;
    known = opal_malloc(sizeof *known);
    *known = (struct known){place, call, check_site_new(call, stack ?: opal_stack_at(place)), *bucket};
    known->site->id = site_count++;
    *bucket = known;
    return known->site;
}

struct check_site *check_site_at(const void *return_address, const char *call)
{
    return look_up(return_address, call, NULL);
}

struct check_site *check_site_of_call(void)
{
    struct opal_stack *stack = opal_stack_here(ompi_call.return_address);
    return look_up(stack, ompi_call.name, stack);
}
