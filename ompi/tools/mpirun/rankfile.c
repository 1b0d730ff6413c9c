/* --rankfile: lines such as "rank 0=host slot=1:0-2". placement.c reads the slots. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PINS = 1 << 20 };

struct pins {
    struct pin *at;
    int count;
};

static void read_pin(void *state, char *line, char *where)
{
    struct pins *pins = state;
    char *words[6], *rest = NULL;
    for (size_t i = 0; i < OPAL_COUNT_OF(words); i++)
        words[i] = strtok_r(i ? NULL : line, " \t\r\n=", &rest);
    if (!words[4] || words[5] || strcmp(words[0], "rank") != 0 ||
        (strcmp(words[3], "slot") != 0 && strcmp(words[3], "slots") != 0))
        refuse("%s: expected a line such as \"rank 0=host slot=0-1\"", where);
    char *what = formatted("%s: the rank", where);
    int rank = number_for(what, words[1], 0, MOST_PINS - 1);
    free(what);
    if (rank >= pins->count) {
        pins->at = opal_realloc(pins->at, (rank + 1) * sizeof *pins->at);
        memset(pins->at + pins->count, 0, (rank + 1 - pins->count) * sizeof *pins->at);
        pins->count = rank + 1;
    }
    if (pins->at[rank].host)
        refuse("%s: rank %d was placed already, at %s", where, rank, pins->at[rank].where);
    if (strncmp(words[2], "+n", 2) != 0)
        hosts_check_name(words[2], where);
    pins->at[rank] =
        (struct pin){formatted("%s", words[2]), formatted("%s", words[4]), formatted("%s", where)};
}

void rankfile_read(struct options *options)
{
    struct pins pins = {0};
    read_lines("rankfile", options->rankfile, read_pin, &pins);
    if (!options->programs[0].ranks)
        options->programs[0].ranks = pins.count ?: 1;
    for (int rank = 0; rank < options_ranks(options); rank++)
        if (rank >= pins.count || !pins.at[rank].host)
            refuse("the rankfile %s has no line for rank %d", options->rankfile, rank);
    options->pins = pins.at;
}

const char *rankfile_for_engine(const struct options *options)
{
    struct words lines = {0};
    for (int rank = 0; rank < options_ranks(options); rank++)
        words_add(&lines,
                  formatted("rank %d=%s slot=%s", rank, options->pins[rank].host, options->pins[rank].slots));
    return write_nameless_file(&lines);
}
