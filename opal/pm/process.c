#include "opal/pm/process.h"

#include "opal/base/assert.h"
#include "opal/pm/pm.h"

#include <search.h>
#include <stdlib.h>

struct outsider {
    struct opal_process_name name;
    int process;
};

/* The processes of other jobs: by index, less the own job's size; and by name. */
static struct outsider **outsiders;
static int outsider_count;
static void *by_name;

static int compare_names(const void *left, const void *right)
{
    const struct opal_process_name *a = left, *b = right;
    return a->job != b->job ? (a->job > b->job) - (a->job < b->job)
                            : (a->rank > b->rank) - (a->rank < b->rank);
}

int opal_process_intern(struct opal_process_name name)
{
    if (name.job == opal_job.id)
        return (int)name.rank;
    struct outsider **found = tfind(&name, &by_name, compare_names);
    if (found)
        return (*found)->process;
    struct outsider *outsider = opal_malloc(sizeof *outsider);
    *outsider = (struct outsider){name, opal_job.size + outsider_count};
    outsiders = opal_realloc(outsiders, (outsider_count + 1) * sizeof(struct outsider *));
    outsiders[outsider_count++] = outsider;
    if (!tsearch(outsider, &by_name, compare_names))
        opal_fatal("out of memory");
    return outsider->process;
}

struct opal_process_name opal_process_name(int process)
{
    OPAL_ASSERT(process >= 0 && process < opal_job.size + outsider_count);
    return process < opal_job.size ? (struct opal_process_name){opal_job.id, process}
                                   : outsiders[process - opal_job.size]->name;
}

int opal_process_compare(int a, int b)
{
    struct opal_process_name left = opal_process_name(a), right = opal_process_name(b);
    return compare_names(&left, &right);
}

void opal_processes_finalize(void)
{
    tdestroy(by_name, free);
    free(outsiders);
    by_name = outsiders = NULL;
    outsider_count = 0;
}
