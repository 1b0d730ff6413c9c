/* Slurm's compressed lists: nodes such as "rack[1-2]n[01-04,08],login", and counts such as "4(x8),1". */
#include "ompi/tools/mpirun/mpirun.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 255, MOST_DIGITS = 9 };

static _Noreturn void refuse_list(const char *variable, const char *example)
{
    refuse("%s is \"%.200s\", but should be a list such as \"%s\"", variable, getenv(variable) ?: "",
           example);
}

/* -1 if there is no number at `*at`, which moves past it. */
static int take_number(const char **at)
{
    size_t digits = strspn(*at, "0123456789");
    int number = digits && digits <= MOST_DIGITS ? (int)strtol(*at, NULL, 10) : -1;
    *at += digits;
    return number;
}

/* Adds every name that is `stem` followed by what the pattern stands for. */
static void expand(struct hosts *hosts, const char *stem, const char *pattern, const char *variable)
{
    static const char example[] = "node[01-04,08],login";
    int plain = (int)strcspn(pattern, "[");
    if (!pattern[plain] || strlen(stem) > LONGEST_NAME) {
        char *name = formatted("%s%s", stem, pattern);
        if (hosts_find(hosts, name))
            refuse("%s names %s twice", variable, name);
        hosts_add(hosts, (struct host){.name = name, .slots = 1}, variable);
        free(name);
        return;
    }
    const char *at = pattern + plain, *end = strchr(at, ']');
    while (at != end) {
        const char *digits = ++at;
        int first = take_number(&at), width = (int)(at - digits), last = first;
        if (*at == '-') {
            at++;
            last = take_number(&at);
        }
        if (!end || first < 0 || last < first || (at != end && *at != ','))
            refuse_list(variable, example);
        for (int number = first; number <= last; number++) {
            char *longer = formatted("%s%.*s%0*d", stem, plain, pattern, width, number);
            expand(hosts, longer, end + 1, variable);
            free(longer);
        }
    }
}

void slurm_add_nodes(struct hosts *hosts, const char *variable)
{
    char *list = formatted("%s", getenv(variable));
    bool in_brackets = false;
    for (char *at = list; *at; at++) {
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        if (*at == ',' && !in_brackets)
            *at = ' ';
    }
    for (char *rest = list, *pattern; (pattern = strsep(&rest, " "));)
        expand(hosts, "", pattern, variable);
    free(list);
}

int slurm_count_at(const char *variable, int index)
{
    for (const char *at = getenv(variable) ?: "";; at++) {
        int count = take_number(&at), repeats = 1;
        if (strncmp(at, "(x", 2) == 0) {
            at += 2;
            repeats = take_number(&at);
            if (*at == ')')
                at++;
            else
                repeats = -1;
        }
        if (count < 1 || count > MPIRUN_MAX_RANKS || repeats < 1 || (*at && *at != ','))
            refuse_list(variable, "4(x8),1");
        if (index < repeats)
            return count;
        if (!*at)
            return 0;
        index -= repeats;
    }
}
