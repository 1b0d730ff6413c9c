/* A proxy's command line. It carries options that mpirun has already read, so other hosts need none of its
 * files.
 *
 * One walk over the fields both writes and reads it. Each word begins with "=", so that no engine takes it
 * for an option or a ":" of its own; "_" stands for no text. */
#include "ompi/tools/mpirun/proxy.h"
#include "opal/base/fatal.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct words *written;
static char **unread;

static const char *carry_text(const char *text)
{
    if (written) {
        words_add(written, text ? formatted("=%s", text) : "_");
        return text;
    }
    if (!*unread)
        refuse("%s is only for mpirun's own use, and every host needs the same version of Oriel",
               PROXY_OPTION);
    const char *word = *unread++;
    return *word == '=' ? word + 1 : NULL;
}

static int carry_number(int number)
{
    char *text = formatted("%d", number);
    number = number_for("a word after " PROXY_OPTION, carry_text(text) ?: "", -1, INT_MAX);
    free(text);
    return number;
}

#define CARRY_TEXT(field) ((field) = (char *)carry_text(field))
#define CARRY_NUMBER(field) ((field) = carry_number(field))

static void carry_words(struct words *words)
{
    for (int i = 0, count = carry_number(words->count); i < count; i++) {
        if (written)
            carry_text(words->at[i]);
        else
            words_add(words, carry_text(NULL) ?: "");
    }
}

/* Any user can read a command line, so a value that the environment carries anyway is left out. */
static void carry_exports(struct words *exports)
{
    for (int i = 0; written && i < exports->count; i++) {
        char *name = formatted("%.*s", (int)strcspn(exports->at[i], "="), exports->at[i]);
        if (getenv(name) && strcmp(getenv(name), exports->at[i] + strlen(name) + 1) == 0)
            exports->at[i] = name;
    }
    carry_words(exports);
    for (int i = 0; !written && i < exports->count; i++)
        if (!strchr(exports->at[i], '='))
            exports->at[i] = formatted("%s=%s", exports->at[i], getenv(exports->at[i]) ?: "");
}

static void carry_programs(struct options *options)
{
    CARRY_NUMBER(options->program_count);
    if (!written)
        options->programs = opal_calloc(OPAL_MAX(options->program_count, 1), sizeof *options->programs);
    for (struct program *program = options->programs; program < options->programs + options->program_count;
         program++) {
        CARRY_NUMBER(program->ranks);
        CARRY_NUMBER(program->threads);
        CARRY_TEXT(program->folder);
        carry_exports(&program->exports);
        carry_words(&program->argv);
    }
}

static void carry_placement(struct options *options)
{
    CARRY_TEXT(options->bind_to);
    CARRY_TEXT(options->map_by);
    CARRY_TEXT(options->rank_by);
    CARRY_TEXT(options->cpu_set);
    CARRY_NUMBER(options->hardware_threads);
    CARRY_NUMBER(options->report_bindings);
    CARRY_NUMBER(options->display_map);
    int pins = carry_number(options->pins ? options_ranks(options) : 0);
    if (pins > 0 && !written)
        options->pins = opal_calloc(pins, sizeof *options->pins);
    for (int rank = 0; rank < pins; rank++)
        CARRY_TEXT(options->pins[rank].slots);
}

/* The engine may start the proxy in another folder. */
static const char *carry_path(const char *path)
{
    return carry_text(path && *path != '/' ? formatted("%s/%s", get_current_dir_name(), path) : path);
}

static void carry_task(struct proxy_task *task)
{
    struct options *options = &task->options;
    CARRY_TEXT(task->rank_variable);
    CARRY_NUMBER(task->size);
    CARRY_NUMBER(task->under_srun);
    CARRY_NUMBER(task->binds);
    CARRY_NUMBER(task->release_signal);
    CARRY_NUMBER(options->stdin_rank);
    CARRY_NUMBER(options->timeout_seconds);
    CARRY_NUMBER(options->stack_traces);
    CARRY_NUMBER(options->output.tag);
    CARRY_NUMBER(options->output.timestamp);
    CARRY_NUMBER(options->output.merge);
    CARRY_NUMBER(options->output.raw);
    CARRY_NUMBER(options->output.only_to_files);
    options->output.folder = carry_path(options->output.folder);
    options->output.stem = carry_path(options->output.stem);
    carry_words(&options->hidden);
    carry_programs(options);
    carry_placement(options);
}

void proxy_command_write(struct words *command, struct proxy_task *task)
{
    const char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        refuse("cannot find mpirun's own path: %s", strerror(errno));
    words_add(command, self);
    words_add(command, PROXY_OPTION);
    written = command;
    carry_task(task);
}

void proxy_command_read(struct proxy_task *task, char **words)
{
    unread = words;
    carry_task(task);
}
