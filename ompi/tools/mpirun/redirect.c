/* Whether the job's ranks get the redirector. Before glibc 2.35 it slows their calls into libraries. */
#include "ompi/tools/mpirun/mpirun.h"
#include "ompi/tools/redirect/binary.h"
#include "ompi/tools/redirect/linkage.h"
#include "ompi/tools/redirect/variables.h"

#include <elf.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_ours(const char *path)
{
    const char *module = redirect_module();
    char *ours = formatted("%.*s/../%s", (int)(basename(module) - module), module, basename(path));
    bool same = binary_is_same_file(path, ours);
    free(ours);
    return same;
}

static bool is_redirected(const char *library)
{
    static const char *const libraries[] = {REDIRECT_LIBRARIES};
    for (size_t i = 0; i < OPAL_COUNT_OF(libraries); i++)
        if (strcmp(library, libraries[i]) == 0)
            return true;
    return false;
}

static bool is_the_compilers(const char *library)
{
    static const char *const names[] = {"ld-linux",     "libc.so",    "libm.so",        "libpthread.so",
                                        "libdl.so",     "librt.so",   "libmvec.so",     "libgcc_s.so",
                                        "libstdc++.so", "libgomp.so", "libgfortran.so", "libquadmath.so"};
    for (size_t i = 0; i < OPAL_COUNT_OF(names); i++)
        if (starts_with(library, names[i]))
            return true;
    return false;
}

/* Follows the loader's order, as far as that needs no guessing. */
static bool finds_ours(const struct binary *binary, const struct program *program, const char *library)
{
    const char *runpath = binary_entry(binary, DT_RUNPATH, 0), *rpath = binary_entry(binary, DT_RPATH, 0);
    const char *variable = options_variable_of(program, "LD_LIBRARY_PATH") ?: "";
    char *folders = formatted("%s:%s:%s", !runpath && rpath ? rpath : "", variable, runpath ?: "");
    bool settled = false, ours = false;
    for (char *rest = folders, *folder; !settled && (folder = strsep(&rest, ":"));) {
        char *path = formatted("%s/%s", folder, library);
        settled = *folder && (*folder != '/' || strchr(folder, '$') || access(path, F_OK) == 0);
        ours = settled && *folder == '/' && is_ours(path);
        free(path);
    }
    free(folders);
    return ours;
}

/* A plug-in or a child may have been built against Open MPI. */
static bool may_bring_in_other_code(const struct binary *binary)
{
    static const char *const calls[] = {"dlopen",
                                        "system",
                                        "popen",
                                        "execl",
                                        "execle",
                                        "execlp",
                                        "execv",
                                        "execve",
                                        "execvp",
                                        "execvpe",
                                        "posix_spawn",
                                        "posix_spawnp",
                                        "_gfortran_system_sub",
                                        "_gfortran_execute_command_line_i4"};
    for (size_t i = 0; i < OPAL_COUNT_OF(calls); i++)
        if (binary_has_name(binary, calls[i]))
            return true;
    return false;
}

enum answer { NO, YES, DEPENDS_ON_ITS_LIBRARIES };

static enum answer judge_executable(const struct binary *binary, const struct program *program)
{
    bool has_mpi = false, has_others = *(options_variable_of(program, "LD_PRELOAD") ?: "");
    const char *library;
    for (int i = 0; (library = binary_entry(binary, DT_NEEDED, i)); i++) {
        if (is_redirected(library) && !finds_ours(binary, program, library))
            return NO;
        has_mpi |= is_redirected(library);
        has_others |= !is_redirected(library) && !is_the_compilers(library);
    }
    if (!has_mpi || binary->is_privileged || may_bring_in_other_code(binary))
        return NO;
    return has_others ? DEPENDS_ON_ITS_LIBRARIES : YES;
}

/* A prebuilt one may need Open MPI's Fortran library. */
static bool its_libraries_get_ours(const char *path, const struct program *program)
{
    struct linkage linkage = linkage_of(
        (struct linkage_question){.path = path, .settings = program->exports, .folder = program->folder});
    bool ours = !linkage.failure;
    for (int i = 0; i < linkage.count; i++)
        ours = ours && linkage.at[i].path && is_ours(linkage.at[i].path);
    linkage_free(&linkage);
    return ours;
}

static bool is_linked_to_us(const struct program *program)
{
    struct binary binary = {0};
    char *path = search_quietly_for(program);
    enum answer answer = path && binary_open(&binary, path) ? judge_executable(&binary, program) : NO;
    /* Asking the loader takes a millisecond or more, which is worth it only where the redirector has a cost.
     */
    if (answer == DEPENDS_ON_ITS_LIBRARIES && strverscmp(gnu_get_libc_version(), "2.35") < 0 &&
        binary_is_same_file(binary.loader, binary_own_loader()) && its_libraries_get_ours(path, program))
        answer = YES;
    binary_close(&binary);
    free(path);
    return answer == YES;
}

void redirect_libraries(struct options *options, bool ranks_inherit_all)
{
    if (!redirect_module())
        return;
    redirect_turn_off();
    bool needed = !ranks_inherit_all;
    for (int i = 0; !needed && i < options->program_count; i++)
        needed = !is_linked_to_us(&options->programs[i]);
    if (!needed)
        return;
    redirect_turn_on();
    /* Or the user's -x LD_AUDIT=... would replace ours. An empty value still does. */
    for (struct program *program = options->programs; program < options->programs + options->program_count;
         program++)
        for (int i = 0; i < program->exports.count; i++)
            if (strchr(program->exports.at[i], '=')[1])
                program->exports.at[i] = redirect_added_to(program->exports.at[i]);
}
