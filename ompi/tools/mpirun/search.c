/* Finding programs as a shell would, and then in the ranks' folder and in ours. */
#include "ompi/tools/mpirun/mpirun.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Sets errno when it says no. */
static bool is_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return false;
    errno = EISDIR;
    return !S_ISDIR(status.st_mode);
}

/* These two return an absolute path or NULL. `*error` changes only if something of that name is there. */
static char *look_in(const char *folder, const char *name, int *error)
{
    char *here = get_current_dir_name();
    char *path = *name == '/'     ? formatted("%s", name)
                 : *folder == '/' ? formatted("%s/%s", folder, name)
                                  : formatted("%s/%s/%s", here ?: ".", folder, name);
    free(here);
    if (is_runnable(path))
        return path;
    if (errno != ENOENT && errno != ENOTDIR)
        *error = errno;
    free(path);
    return NULL;
}

static char *look_along(const char *list, const char *name, int *error)
{
    char *folders = formatted("%s", list), *rest = folders, *path = NULL;
    for (const char *folder; !path && (folder = strsep(&rest, ":"));)
        path = *folder ? look_in(folder, name, error) : NULL;
    free(folders);
    return path;
}

bool is_on_path(const char *name)
{
    char *path = look_along(getenv("PATH") ?: "", name, &(int){0});
    bool found = path;
    free(path);
    return found;
}

/* As on PATH, folders count from our own, and a name with a slash is not looked for. */
char *search_first_path_for(const struct program *program)
{
    const char *name = program->argv.at[0];
    return program->first_path && !strchr(name, '/') ? look_along(program->first_path, name, &(int){0})
                                                     : NULL;
}

static char *look_everywhere(const struct program *program, int *error)
{
    const char *name = program->argv.at[0];
    char *path = search_first_path_for(program);
    if (!path && !strchr(name, '/'))
        path = look_along(options_variable_of(program, "PATH") ?: "/usr/bin:/bin", name, error);
    if (!path && program->folder)
        path = look_in(program->folder, name, error);
    return path ?: look_in(".", name, error);
}

char *search_quietly_for(const struct program *program)
{
    return look_everywhere(program, &(int){0});
}

void search_for(struct program *program)
{
    const char *name = program->argv.at[0];
    int folder = open(program->folder ?: "/", O_PATH | O_DIRECTORY), error = ENOENT;
    if (folder < 0)
        refuse("cannot use \"%.256s\" as --wdir: %s", program->folder, strerror(errno));
    close(folder);
    program->path = look_everywhere(program, &error);
    if (!program->path) {
        say("cannot run \"%.256s\": %s", name, strerror(error));
        exit(error == ENOENT ? MPIRUN_NOT_FOUND : MPIRUN_CANNOT_EXECUTE);
    }
}
