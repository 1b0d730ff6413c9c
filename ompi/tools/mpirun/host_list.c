#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_HOSTS = 8192 };

struct host *hosts_find(const struct hosts *hosts, const char *name)
{
    /* Backwards, because schedulers repeat the latest name for each of its slots. */
    for (int i = hosts->count - 1; i >= 0; i--)
        if (strcmp(hosts->at[i].name, name) == 0)
            return &hosts->at[i];
    return NULL;
}

/* Names end up in an ssh command, so they are held to what host names are made of. */
void hosts_check_name(const char *name, const char *where)
{
    bool valid = isalnum((unsigned char)*name) && strlen(name) <= 255;
    for (const char *at = name; *at; at++)
        valid &= isalnum((unsigned char)*at) || strchr("._-@", *at);
    if (!valid)
        refuse("%s: \"%.64s\" is not a host name", where, name);
}

void hosts_add(struct hosts *hosts, struct host host, const char *where)
{
    hosts_check_name(host.name, where);
    struct host *known = hosts_find(hosts, host.name);
    if (known) {
        known->slots += host.slots;
        known->guessed = false;
    } else if (hosts->count < MOST_HOSTS) {
        hosts->at = opal_realloc(hosts->at, (hosts->count + 1) * sizeof host);
        known = &hosts->at[hosts->count++];
        *known = host;
        known->name = formatted("%s", host.name);
    } else {
        refuse("%s: too many hosts; the limit is %d", where, MOST_HOSTS);
    }
    if (known->slots > MPIRUN_MAX_RANKS)
        refuse("%s: %s has %d slots; the limit is %d", where, known->name, known->slots, MPIRUN_MAX_RANKS);
}

int hosts_slots(const struct hosts *hosts)
{
    int slots = 0;
    for (int i = 0; i < hosts->count; i++)
        slots += hosts->at[i].slots;
    return slots;
}

char *hosts_describe(const struct hosts *hosts)
{
    char *list = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&list, &bytes);
    for (int i = 0; i < hosts->count; i++)
        fprintf(out, "%s%s:%d", i ? "," : "", hosts->at[i].name, hosts->at[i].slots);
    fclose(out);
    return list;
}

/* One of the two may lack the domain. */
static bool is_same_name(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b), shorter = OPAL_MIN(a_length, b_length);
    return strncasecmp(a, b, shorter) == 0 &&
           (a_length == b_length || (a_length > shorter ? a : b)[shorter] == '.');
}

const char *host_own_name(void)
{
    static char name[HOST_NAME_MAX + 1];
    if (!*name)
        gethostname(name, sizeof name - 1);
    return name;
}

static const char *name_in_allocation = "";

bool host_is_this_one(const char *name)
{
    return strcmp(name, "localhost") == 0 || strcmp(name, "127.0.0.1") == 0 ||
           strcmp(name, name_in_allocation) == 0 ||
           (is_same_name(name, host_own_name()) && strlen(name) <= strlen(host_own_name()));
}

void hosts_put_this_one_first(struct hosts *allocation)
{
    /* Slurm's name for a node need not be its host name, and other schedulers may add a domain to that. */
    struct host *ours = hosts_find(allocation, getenv("SLURMD_NODENAME") ?: "");
    if (!ours && !(ours = hosts_find_alias(allocation, host_own_name())))
        return;
    struct host first = *ours;
    memmove(allocation->at + 1, allocation->at, (ours - allocation->at) * sizeof first);
    allocation->at[0] = first;
    name_in_allocation = first.name;
}

struct host *hosts_find_alias(const struct hosts *hosts, const char *name)
{
    struct host *found = hosts_find(hosts, name);
    bool is_here = host_is_this_one(name);
    for (int i = 0; !found && i < hosts->count; i++)
        if (is_same_name(hosts->at[i].name, name) || (is_here && host_is_this_one(hosts->at[i].name)))
            found = &hosts->at[i];
    return found;
}
