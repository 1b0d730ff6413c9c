#include "ompi/tools/redirect/linkage.h"

#include "ompi/tools/redirect/binary.h"
#include "opal/base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct reader {
    struct linkage linkage;
    struct linked_library *sought; /* NULL while the loader looks for any other */
    struct words searched;         /* each list of folders in its search, and then their place */
};

static _Noreturn void execute(char *const *command, const struct words *settings, const char *folder,
                              int output)
{
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    for (int i = 0; settings && i < settings->count; i++)
        putenv(settings->at[i]);
    unsetenv("LD_DEBUG_OUTPUT");
    if (!folder || chdir(folder) == 0)
        execv(command[0], command);
    fprintf(stderr, "cannot run %s: %s\n", command[0], strerror(errno));
    _exit(EXIT_FAILURE);
}

bool read_command(char *const *command, const struct words *settings, const char *folder,
                  void (*take)(void *state, char *line), void *state)
{
    int ends[2], status = -1;
    /* If it is ignored, the child leaves no status. */
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        refuse("cannot run %s: %s", command[0], strerror(errno));
    if (pid == 0)
        execute(command, settings, folder, ends[1]);
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    char *line = NULL;
    for (size_t room = 0; output && getline(&line, &room, output) > 0;) {
        *strchrnul(line, '\n') = '\0';
        take(state, line);
    }
    free(line);
    output ? fclose(output) : close(ends[0]);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    signal(SIGCHLD, on_child);
    return status == 0;
}

bool linkage_is_mpi(const char *name)
{
    static const char *const patterns[] = {"libmpi.so*",         "libmpi_abi.so*",      "libmpi_mpifh.so*",
                                           "libmpi_usempi*.so*", "libmpi_cxx.so*",      "libmpich.so*",
                                           "libmpi_cray*.so*",   "libmpi_gnu*.so*",     "libmpi_intel.so*",
                                           "libmpi_ibm.so*",     "libmpitrampoline.so*"};
    for (size_t i = 0; i < OPAL_COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], basename(name), 0) == 0)
            return true;
    return false;
}

static void replace(char **text, const char *with)
{
    free(*text);
    *text = formatted("%s", with);
}

/* Cuts `text` at the last `mark`, and returns what follows that, or NULL. */
static char *cut_at(char *text, const char *mark)
{
    char *last = NULL;
    for (char *at = text; (at = strstr(at, mark)); at++)
        last = at;
    if (last)
        *last = '\0';
    return last ? last + strlen(mark) : NULL;
}

static struct linked_library *library_named(struct linkage *linkage, const char *name)
{
    if (!linkage_is_mpi(name))
        return NULL;
    for (int i = 0; i < linkage->count; i++)
        if (strcmp(basename(linkage->at[i].name), basename(name)) == 0)
            return &linkage->at[i];
    linkage->at = opal_realloc(linkage->at, ++linkage->count * sizeof *linkage->at);
    linkage->at[linkage->count - 1] = (struct linked_library){.name = formatted("%s", name)};
    return &linkage->at[linkage->count - 1];
}

static void forget_search(struct reader *reader)
{
    while (reader->searched.count)
        free(reader->searched.at[--reader->searched.count]);
    reader->sought = NULL;
}

static void note_attempt(struct reader *reader, char *file)
{
    cut_at(file, "/");
    char *folder = formatted(":%s:", file);
    for (int i = 0; i < reader->searched.count; i += 2)
        if (strstr(reader->searched.at[i], folder))
            replace(&reader->sought->place, reader->searched.at[i + 1]);
    free(folder);
}

/* "file=NAME [0];  needed by FILE [0]" is followed by lines of " search path=FOLDERS\t\t(PLACE)", " search
 * cache=FILE" and "  trying file=PATH". */
static void take_debug_line(struct reader *reader, char *line)
{
    char *rest;
    if (starts_with(line, "file=") && (rest = cut_at(line, " [0];  needed by "))) {
        forget_search(reader);
        reader->sought = library_named(&reader->linkage, line + strlen("file="));
        cut_at(rest, " [");
        if (reader->sought && !reader->sought->needed_by)
            reader->sought->needed_by = formatted("%s", rest);
    } else if (reader->sought && starts_with(line, " search path=") && (rest = cut_at(line, "\t\t("))) {
        cut_at(rest, ")");
        words_add(&reader->searched, formatted(":%s:", line + strlen(" search path=")));
        words_add(&reader->searched, formatted("%s", rest));
    } else if (reader->sought && starts_with(line, " search cache=")) {
        reader->sought->reached_the_cache = true;
        replace(&reader->sought->place, "system cache");
    } else if (reader->sought && starts_with(line, "  trying file=") && !reader->sought->reached_the_cache) {
        note_attempt(reader, line + strlen("  trying file="));
    }
}

/* "NAME => PATH (ADDRESS)", "NAME => not found" or "PATH (ADDRESS)" */
static void take_result(struct reader *reader, char *line)
{
    bool is_found = cut_at(line, " (0x");
    const char *path = cut_at(line, " => ") ?: line;
    struct linked_library *library = library_named(&reader->linkage, line);
    if (library && is_found)
        replace(&library->path, path);
    forget_search(reader);
}

static void take_line(void *state, char *line)
{
    static const char undefined[] = "undefined symbol: ";
    struct reader *reader = state;
    char *after_pid = line + strspn(line, " 0123456789");
    if (after_pid > line && starts_with(after_pid, ":\t")) {
        take_debug_line(reader, after_pid + 2);
    } else if (*line == '\t') {
        take_result(reader, line + 1);
    } else if (starts_with(line, undefined)) {
        char *name = line + strlen(undefined);
        name[strcspn(name, "\t,")] = '\0';
        if (starts_with(name, "mpi") || starts_with(name, "pmpi") || starts_with(name, "ompi_"))
            words_add(&reader->linkage.undefined, formatted("%s", name));
    } else {
        replace(&reader->linkage.failure, line);
    }
}

struct linkage linkage_of(struct linkage_question question)
{
    struct reader reader = {0};
    struct words settings = {0};
    for (int i = 0; i < question.settings.count; i++)
        words_add(&settings, question.settings.at[i]);
    words_add(&settings, "LD_TRACE_LOADED_OBJECTS=1");
    words_add(&settings, question.is_thorough ? "LD_DEBUG=libs,files" : "LD_DEBUG=");
    words_add(&settings, question.is_thorough ? "LD_WARN=1" : "LD_WARN=");
    words_add(&settings, "LD_BIND_NOW=1");
    /* The file could name any program as its loader, so we run our own. $ORIGIN counts from the real path. */
    char *path = realpath(question.path, NULL), *command[] = {(char *)binary_own_loader(), path, NULL};
    if (!path || !command[0]) {
        reader.linkage.failure = formatted("%s", path ? "this tool was linked statically" : strerror(errno));
    } else if (read_command(command, &settings, question.folder, take_line, &reader)) {
        free(reader.linkage.failure);
        reader.linkage.failure = NULL;
    } else if (!reader.linkage.failure) {
        reader.linkage.failure = formatted("%s failed", command[0]);
    }
    forget_search(&reader);
    free(reader.searched.at);
    free(path);
    free(settings.at);
    return reader.linkage;
}

void linkage_free(struct linkage *linkage)
{
    for (int i = 0; i < linkage->count; i++) {
        free(linkage->at[i].name);
        free(linkage->at[i].needed_by);
        free(linkage->at[i].path);
        free(linkage->at[i].place);
    }
    for (int i = 0; i < linkage->undefined.count; i++)
        free(linkage->undefined.at[i]);
    free(linkage->undefined.at);
    free(linkage->at);
    free(linkage->failure);
}
