/* Lists of hosts, each with the number of ranks that it takes. */
#pragma once

#include <stdbool.h>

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

/* `where` begins the message that refuses a bad name. */
void hosts_check_name(const char *name, const char *where);
/* Each further mention of a host adds to its slots. */
void hosts_add(struct hosts *hosts, struct host host, const char *where);
struct host *hosts_find(const struct hosts *hosts, const char *name);
/* Failing that, finds the same host under its short name, its long name or localhost. */
struct host *hosts_find_alias(const struct hosts *hosts, const char *name);
int hosts_slots(const struct hosts *hosts);
/* "name:slots,..." */
char *hosts_describe(const struct hosts *hosts);
const char *host_own_name(void);
bool host_is_this_one(const char *name);
/* As Open MPI does. The allocation's name for this host then counts as ours. */
void hosts_put_this_one_first(struct hosts *allocation);
