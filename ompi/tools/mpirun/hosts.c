/* -H and --hostfile: which hosts a job has, and how many ranks each takes. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_HOSTS = 8192 };

struct host {
    char *name;
    int slots;
    int most_slots; /* 0: no limit */
    bool guessed;   /* nobody gave its slots */
};

struct hosts {
    struct host *at;
    int count;
};

static struct host *find_host(const struct hosts *hosts, const char *name)
{
    for (int i = 0; i < hosts->count; i++)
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

/* Each further mention of a host adds to its slots. */
static void add_host(struct hosts *hosts, struct host host, const char *where)
{
    hosts_check_name(host.name, where);
    struct host *known = find_host(hosts, host.name);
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

static struct host parse_host(char *word, const char *what)
{
    struct host host = {.name = strsep(&word, ":"), .slots = 1, .guessed = !word};
    if (word)
        host.slots = number_for(what, word, 1, MPIRUN_MAX_RANKS);
    return host;
}

static void read_hostfile_line(void *hosts, char *line, char *where)
{
    char *rest = NULL, *word = strtok_r(line, " \t\r\n", &rest);
    char *what = formatted("%s: the number of slots", where);
    struct host host = parse_host(word, what);
    while ((word = strtok_r(NULL, " \t\r\n=", &rest))) {
        bool limit = strcmp(word, "max_slots") == 0 || strcmp(word, "max-slots") == 0;
        if (!limit && strcmp(word, "slots") != 0 && strcmp(word, "cpu") != 0 && strcmp(word, "count") != 0)
            refuse("%s: expected slots=N or max_slots=N, not \"%.64s\"", where, word);
        int value = number_for(what, strtok_r(NULL, " \t\r\n=", &rest) ?: "", 1, MPIRUN_MAX_RANKS);
        if (limit)
            host.most_slots = value;
        if (!limit || host.guessed)
            host.slots = value;
        host.guessed = false;
    }
    add_host(hosts, host, where);
    free(what);
}

static struct hosts read_hostfile(const char *path, bool for_hydra)
{
    struct hosts hosts = {0};
    read_lines("hostfile", path, read_hostfile_line, &hosts);
    if (!hosts.count)
        refuse("the hostfile %s names no host", path);
    for (int i = 0; i < hosts.count && !for_hydra; i++)
        if (hosts.at[i].guessed)
            hosts.at[i].slots = (int)sysconf(_SC_NPROCESSORS_ONLN);
    return hosts;
}

/* With a hostfile too, -H picks from it. */
static void read_lists(struct hosts *hosts, const struct words *lists, const struct hosts *file)
{
    for (int i = 0; i < lists->count; i++) {
        char *list = formatted("%s", lists->at[i]);
        for (char *rest = list, *word; (word = strsep(&rest, ","));) {
            struct host host = parse_host(word, "-H: the number of slots");
            const struct host *listed = find_host(file, host.name);
            if (file->count && !listed)
                refuse("-H names %.64s, which is not in the hostfile", host.name);
            add_host(hosts, listed && host.guessed ? *listed : host, "-H");
        }
        free(list);
    }
}

static int slots_of(const struct hosts *hosts)
{
    int slots = 0;
    for (int i = 0; i < hosts->count; i++)
        slots += hosts->at[i].slots;
    return slots;
}

/* Spreads the ranks that have no slot evenly. */
static void make_room(struct hosts *hosts, int ranks, bool allowed)
{
    for (int slots = slots_of(hosts), before = -1; slots < ranks;) {
        if (!allowed || slots == before)
            refuse("the job has %d ranks, but its hosts take only %d", ranks, slots);
        before = slots;
        for (int i = 0; i < hosts->count && slots < ranks; i++) {
            if (hosts->at[i].slots < (hosts->at[i].most_slots ?: MPIRUN_MAX_RANKS)) {
                hosts->at[i].slots++;
                slots++;
            }
        }
    }
}

static char *describe(const struct hosts *hosts)
{
    char *list = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&list, &bytes);
    for (int i = 0; i < hosts->count; i++)
        fprintf(out, "%s%s:%d", i ? "," : "", hosts->at[i].name, hosts->at[i].slots);
    fclose(out);
    return list;
}

/* A program with a -H of its own gets exactly the slots that it fills, so the next one starts on its own. */
static void add_program_hosts(struct hosts *hosts, struct program *program, const struct hosts *file,
                              bool may_oversubscribe)
{
    struct hosts own = {0};
    read_lists(&own, &program->hosts, file);
    make_room(&own, program->ranks, may_oversubscribe);
    int used = 0;
    for (int left = program->ranks; left > 0; left -= own.at[used++].slots) {
        struct host *host = &own.at[used];
        const struct host *known = find_host(hosts, host->name);
        if (known && known != &hosts->at[hosts->count - 1])
            refuse("programs take hosts in turn, so -H cannot go back to %s", host->name);
        host->slots = OPAL_MIN(host->slots, left);
        add_host(hosts, *host, "-H");
    }
    own.count = used;
    program->own_slots = describe(&own);
    free(own.at);
}

static struct hosts read_hosts(const struct options *options)
{
    static struct hosts file, hosts;
    int with_lists = 0;
    if (options->hostfile)
        file = read_hostfile(options->hostfile, options->hydra_hosts);
    for (int i = 0; i < options->program_count; i++)
        with_lists += options->programs[i].hosts.count > 0;
    for (int i = 0; i < options->program_count; i++) {
        if (with_lists > 1 && options->programs[i].hosts.count)
            add_program_hosts(&hosts, &options->programs[i], &file, !options->refuse_oversubscription);
        else
            read_lists(&hosts, &options->programs[i].hosts, &file);
    }
    return hosts.count ? hosts : file;
}

static bool is_this_host(const char *name)
{
    char ours[HOST_NAME_MAX + 1] = "";
    gethostname(ours, sizeof ours);
    size_t short_length = strcspn(ours, ".");
    return strcmp(name, "localhost") == 0 || strcmp(name, "127.0.0.1") == 0 || strcasecmp(name, ours) == 0 ||
           (strlen(name) == short_length && strncasecmp(name, ours, short_length) == 0);
}

/* The hosts that the rankfile names, each with a slot for each of its ranks. "+n1" is the second listed. */
static struct hosts pinned_hosts(struct options *options, struct hosts listed)
{
    struct hosts hosts = {0};
    rankfile_read(options);
    for (struct pin *pin = options->pins; pin < options->pins + options_ranks(options); pin++) {
        if (*pin->host == '+') {
            int index = number_for(formatted("%s: the number after +n", pin->where), pin->host + 2, 0,
                                   OPAL_MAX(listed.count - 1, 0));
            pin->host = listed.count ? listed.at[index].name : "localhost";
        }
        if (listed.count && !find_host(&listed, pin->host) && !is_this_host(pin->host))
            refuse("%s: %s is not one of the job's hosts", pin->where, pin->host);
        add_host(&hosts, (struct host){.name = pin->host, .slots = 1}, pin->where);
    }
    /* The engine reads the file again, and must count +n as we did. */
    for (int i = 0; i < hosts.count && listed.count; i++) {
        struct host *host = find_host(&listed, hosts.at[i].name);
        if (host)
            host->slots = OPAL_MAX(host->slots, hosts.at[i].slots);
        else
            add_host(&listed, hosts.at[i], options->rankfile);
    }
    return listed.count ? listed : hosts;
}

static void fit_ranks(struct options *options, struct hosts *hosts)
{
    bool limited = options->ranks_per_node && !options->hydra_hosts;
    for (int i = 0; options->ranks_per_node && i < hosts->count; i++)
        hosts->at[i].slots = options->ranks_per_node;
    /* Only a host knows how many sockets it has. */
    if (!options->programs[0].ranks && options->map_by && strncasecmp(options->map_by, "ppr:", 4) == 0 &&
        !options->ranks_per_node)
        return;
    if (!options->programs[0].ranks)
        options->programs[0].ranks = hosts->count ? slots_of(hosts) : options->ranks_per_node;
    int ranks = options_ranks(options);
    if (limited && !hosts->count && ranks > options->ranks_per_node)
        refuse("the job has %d ranks, but -N allows only %d on this host", ranks, options->ranks_per_node);
    if (!hosts->count)
        return;
    if (options->hydra_hosts && !options->map_by && slots_of(hosts) == hosts->count)
        options->map_by = hosts->count > 1 ? "node" : NULL;
    else if (options->hydra_hosts && ranks > slots_of(hosts))
        options->hydra_slots = describe(hosts);
    make_room(hosts, ranks, !options->refuse_oversubscription && !limited);
}

char *hosts_plan(struct options *options)
{
    struct hosts hosts = read_hosts(options);
    if (options->rankfile)
        hosts = pinned_hosts(options, hosts);
    else
        fit_ranks(options, &hosts);
    bool all_here = true;
    for (int i = 0; i < hosts.count; i++)
        all_here &= is_this_host(hosts.at[i].name);
    return all_here ? NULL : describe(&hosts);
}
