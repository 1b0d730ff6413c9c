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

static const char *search_path_of(const struct program *program)
{
    for (int i = program->exports.count - 1; i >= 0; i--)
        if (strncmp(program->exports.at[i], "PATH=", 5) == 0)
            return program->exports.at[i] + 5;
    return getenv("PATH") ?: "/usr/bin:/bin";
}

void search_for(struct program *program)
{
    const char *name = program->argv.at[0];
    int folder = open(program->folder ?: "/", O_PATH | O_DIRECTORY), error = ENOENT;
    if (folder < 0)
        refuse("cannot use \"%.256s\" as --wdir: %s", program->folder, strerror(errno));
    close(folder);
    if (!strchr(name, '/'))
        program->path = look_along(search_path_of(program), name, &error);
    if (!program->path && program->folder)
        program->path = look_in(program->folder, name, &error);
    if (!program->path)
        program->path = look_in(".", name, &error);
    if (!program->path) {
        say("cannot run \"%.256s\": %s", name, strerror(error));
        exit(error == ENOENT ? MPIRUN_NOT_FOUND : MPIRUN_CANNOT_EXECUTE);
    }
}
