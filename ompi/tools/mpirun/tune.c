/* Open MPI's tune files: lines of -x and --mca options, or of "name = value". */
#include "ompi/tools/mpirun/mpirun.h"

#include <stdlib.h>
#include <string.h>

struct tuning {
    struct words parameters, exports; /* NAME=VALUE, in the order of the file */
};

static void add_parameter(struct tuning *tuning, const char *name, const char *value, const char *where)
{
    if (!*name || strpbrk(name, "= \t"))
        refuse("%s: \"%.64s\" is not the name of a parameter", where, name);
    words_add(&tuning->parameters, formatted("OMPI_MCA_%s=%s", name, value));
}

static void read_assignment(struct tuning *tuning, char *line, const char *where)
{
    struct words name = {0}, value = {0};
    const char *before = strsep(&line, "=");
    words_add_line(&name, before, where);
    words_add_line(&value, line ?: "", where);
    if (!line || name.count != 1 || value.count > 1)
        refuse("%s: expected -x NAME[=VALUE], --mca NAME VALUE or NAME = VALUE; quote a value with spaces",
               where);
    add_parameter(tuning, name.at[0], value.count ? value.at[0] : "", where);
    free(name.at);
    free(value.at);
}

static void read_options(struct tuning *tuning, const char *line, const char *where)
{
    struct words words = {0};
    words_add_line(&words, line, where);
    for (char **word = words.at; word && *word;) {
        bool exports = strcmp(*word, "-x") == 0 || strcmp(*word, "--x") == 0;
        if (!exports && strcmp(*word, "-mca") != 0 && strcmp(*word, "--mca") != 0)
            refuse("%s: expected -x or --mca, not \"%.64s\"", where, *word);
        if (!word[1] || (exports ? !*word[1] || *word[1] == '=' : !word[2]))
            refuse("%s: %s takes %s", where, *word, exports ? "NAME[=VALUE]" : "NAME VALUE");
        if (exports)
            options_add_export(&tuning->exports, word[1]);
        else
            add_parameter(tuning, word[1], word[2], where);
        word += exports ? 2 : 3;
    }
    free(words.at);
}

static void read_line(void *tuning, char *line, char *where)
{
    if (*line == '-')
        read_options(tuning, line, where);
    else
        read_assignment(tuning, line, where);
}

/* Whatever is set already wins, so a file's lines are applied from the last to the first. */
static void apply_file(struct options *options, const char *path)
{
    struct tuning tuning = {0};
    read_whole_lines("tune file", path, read_line, &tuning);
    for (int i = tuning.parameters.count - 1; i >= 0; i--) {
        char *value = tuning.parameters.at[i];
        const char *name = strsep(&value, "=");
        setenv(name, value, false);
    }
    for (int i = 0; i < options->exports.count; i++)
        words_add(&tuning.exports, options->exports.at[i]);
    free(options->exports.at);
    free(tuning.parameters.at);
    options->exports = tuning.exports;
}

void tune_apply(struct options *options)
{
    for (int i = 0; i < options->tune_files.count; i++) {
        char *list = formatted("%s", options->tune_files.at[i]);
        for (char *rest = list, *path; (path = strsep(&rest, ","));) {
            if (!*path)
                refuse("--tune takes FILE,..., and \"%.200s\" has an empty name", options->tune_files.at[i]);
            apply_file(options, path);
        }
        free(list);
    }
}
