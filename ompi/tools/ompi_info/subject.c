/* From a command's name to the file that decides its MPI: the program, or the interpreter of a script. */
#include "ompi/tools/ompi_info/ompi_info.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's limits on scripts. */
enum { MOST_INTERPRETERS = 4, LONGEST_FIRST_LINE = 256 };

/* As mpirun does: along PATH, and then in the current folder. */
static char *find_file(const char *name)
{
    struct stat status;
    char *folders = formatted("%s", strchr(name, '/') ? "" : getenv("PATH") ?: ""), *path = NULL;
    for (char *rest = folders, *folder; !path && (folder = strsep(&rest, ":"));) {
        path = formatted("%s/%s", folder, name);
        if (!*folder || access(path, X_OK) != 0 || stat(path, &status) != 0 || S_ISDIR(status.st_mode)) {
            free(path);
            path = NULL;
        }
    }
    free(folders);
    return path ?: formatted("%s%s", strchr(name, '/') ? "" : "./", name);
}

/* "#!/usr/bin/python3 -u", or "#!/usr/bin/env -S NAME=VALUE python3 -u" */
static char *interpreter_of(const struct subject *script)
{
    char line[LONGEST_FIRST_LINE], *rest = NULL;
    snprintf(line, sizeof line, "%.*s", (int)OPAL_MIN(script->binary.size, sizeof line) - 2,
             script->binary.bytes + 2);
    line[strcspn(line, "\r\n")] = '\0';
    const char *word = strtok_r(line, " \t", &rest);
    if (word && strcmp(basename(word), "env") == 0)
        while ((word = strtok_r(NULL, " \t", &rest)) && (*word == '-' || strchr(word, '=')))
            ;
    if (!word)
        refuse("the first line of %s names no interpreter", script->path);
    return find_file(word);
}

/* By its name, since the command may be a script that chooses among several Pythons. */
static bool is_python(const char *path)
{
    const char *name = basename(path);
    size_t letters = starts_with(name, "python") ? strlen("python")
                     : starts_with(name, "pypy") ? strlen("pypy")
                                                 : 0;
    return letters && !name[letters + strspn(name + letters, "0123456789.dmt")];
}

struct subject subject_find(const char *name)
{
    struct subject subject = {.path = find_file(name)};
    for (int depth = 0;; depth++) {
        if (!binary_open(&subject.binary, subject.path))
            refuse("cannot read \"%.256s\": %s", subject.path, strerror(errno));
        subject.is_python = is_python(subject.path);
        bool lacks_first_line = subject.binary.kind == BINARY_OTHER && fnmatch("*.py", subject.path, 0) == 0;
        if (subject.is_python || (subject.binary.kind != BINARY_SCRIPT && !lacks_first_line))
            return subject;
        if (depth == MOST_INTERPRETERS)
            refuse("the interpreters of %.256s are scripts without end", name);
        char *interpreter = lacks_first_line ? find_file("python3") : interpreter_of(&subject);
        printf("%s is a script, which %s runs.\n", subject.path, interpreter);
        binary_close(&subject.binary);
        free(subject.path);
        subject = (struct subject){.path = interpreter};
    }
}

static void take_python_line(void *state, char *line)
{
    struct python_answer *answer = state;
    char **field = &answer->failure;
    if (starts_with(line, "module="))
        field = &answer->module;
    else if (starts_with(line, "mapped=") && !answer->library && linkage_is_mpi(line))
        field = &answer->library;
    else if (starts_with(line, "mapped="))
        return;
    free(*field);
    *field = formatted("%s", field == &answer->failure ? line : strchr(line, '=') + 1);
}

/* This imports the package, but not its module MPI, which would start MPI; nor anything in the current
 * folder. */
struct python_answer subject_ask_python(const struct subject *subject)
{
    static char script[] = "import sys\n"
                           "sys.path = [folder for folder in sys.path if folder]\n"
                           "from importlib.util import find_spec\n"
                           "module = find_spec('mpi4py') and find_spec('mpi4py.MPI')\n"
                           "if module:\n"
                           "    print('module=' + module.origin)\n"
                           "    for line in open('/proc/self/maps', errors='replace'):\n"
                           "        print('mapped=' + line.rstrip().split(None, 5)[-1])\n";
    struct python_answer answer = {0};
    char *command[] = {subject->path, "-B", "-c", script, NULL};
    if (read_command(command, NULL, NULL, take_python_line, &answer)) {
        free(answer.failure);
        answer.failure = NULL;
    } else if (!answer.failure) {
        answer.failure = formatted("%s failed", subject->path);
    }
    return answer;
}
