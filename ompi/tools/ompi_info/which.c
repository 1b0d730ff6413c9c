/* ompi_info --which: the MPI that a program would get here and now, and under mpirun. */
#include "ompi/tools/ompi_info/ompi_info.h"
#include "ompi/tools/redirect/variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STATUS_ORIEL = 0, STATUS_ONLY_UNDER_MPIRUN = 2, STATUS_ANOTHER_MPI = 3, STATUS_NO_MPI = 4 };
enum outcome { NO_MPI, ORIEL, ANOTHER_MPI };
enum { MOST_SYMBOLS_SHOWN = 5 };

static const char oriel[] = "Oriel";

/* By a text that is in the library, and so in a static program, but not in a program that only uses it. Each
 * is in halves, or it would be in ompi_info too. MPICH comes after its relatives. NULL if there is none. */
static const char *vendor_of(const struct binary *binary)
{
    static const struct {
        const char *vendor, *halves[2];
    } marks[] = {{oriel, {"an MPI one-sided library ", "with the binary interface of"}},
                 {"Open MPI", {"ompi_mpi_", "init: "}},
                 {"Intel MPI", {"Intel(R) MPI Library ", "%s for"}},
                 {"MVAPICH", {"MVAPICH Version: ", "       %s"}},
                 {"MPICH or a relative", {"MPIR_CVAR_", "DEBUG_HOLD"}}};
    for (size_t i = 0; i < OPAL_COUNT_OF(marks); i++) {
        char mark[64];
        snprintf(mark, sizeof mark, "%s%s", marks[i].halves[0], marks[i].halves[1]);
        if (binary_contains(binary, mark))
            return marks[i].vendor;
    }
    return NULL;
}

static const char *vendor_of_file(const char *path)
{
    struct binary binary;
    binary_open(&binary, path);
    const char *vendor = vendor_of(&binary);
    binary_close(&binary);
    return vendor;
}

/* The Fortran and C++ libraries have no mark, but lie beside the one that has. */
static const char *vendor_of_library(const char *path)
{
    const char *vendor = vendor_of_file(path);
    char *beside = formatted("%.*slibmpi.so.40", (int)(basename(path) - path), path);
    if (!vendor && starts_with(basename(path), "libmpi_") && strstr(path, ".so.40"))
        vendor = vendor_of_file(beside);
    free(beside);
    return vendor ?: "an MPI that is not Oriel";
}

static void print_reason(const struct linked_library *library, bool is_redirected)
{
    const char *place = library->place ?: "", *file = strstr(place, " from file ");
    if (library->needed_by)
        printf("    %s needs %s, ", library->needed_by, library->name);
    if (!library->needed_by)
        printf("    LD_PRELOAD names %s.\n", library->path ?: library->name);
    else if (!library->path)
        printf("which the loader cannot find.\n");
    else if (!library->place && is_redirected)
        printf("and the redirector in LD_AUDIT answers with Oriel's.\n");
    else if (!library->place)
        printf("and gets %s with no search.\n", library->path);
    else if (file)
        printf("which is found through the %.*s of %s.\n", (int)(file - place), place,
               file + strlen(" from file "));
    else if (strcmp(place, "LD_LIBRARY_PATH") == 0)
        printf("which is found through LD_LIBRARY_PATH.\n");
    else if (!library->reached_the_cache)
        printf("which is found in a folder of the system's that an RPATH or LD_LIBRARY_PATH names.\n");
    else
        printf("which is found among the system's libraries.\n");
}

static void print_undefined(const struct words *symbols)
{
    if (!symbols->count)
        return;
    printf("    It may not start, or may stop later, because no library has");
    for (int i = 0; i < OPAL_MIN(symbols->count, MOST_SYMBOLS_SHOWN); i++)
        printf("%s %s", i ? "," : "", symbols->at[i]);
    printf("%s.\n", symbols->count > MOST_SYMBOLS_SHOWN ? " and more" : "");
}

/* The first library that is not Oriel's decides, since Oriel cannot be mixed with it. */
static enum outcome explain_linkage(const struct linkage *linkage)
{
    const struct linked_library *decisive = linkage->at;
    const char *vendor = oriel;
    for (int i = 0; i < linkage->count && vendor == oriel; i++) {
        vendor = linkage->at[i].path ? vendor_of_library(linkage->at[i].path) : NULL;
        decisive = vendor == oriel ? decisive : &linkage->at[i];
    }
    if (vendor)
        printf("%s (%s)\n", vendor, decisive->path);
    else
        printf("none, so it would not start\n");
    /* Where it would change nothing, mpirun may leave the redirector out. */
    static char *earlier;
    char *found = decisive->path ? realpath(decisive->path, NULL) : NULL;
    if (vendor == oriel && found && earlier && strcmp(found, earlier) == 0)
        printf("    That is the same library.\n");
    else
        print_reason(decisive, vendor == oriel && strstr(getenv("LD_AUDIT") ?: "", REDIRECT_MODULE));
    free(earlier);
    earlier = found;
    if (vendor)
        print_undefined(&linkage->undefined);
    return vendor == oriel ? ORIEL : ANOTHER_MPI;
}

/* Prints nothing if the file needs no MPI library. */
static enum outcome explain_file(const char *path, bool is_privileged)
{
    char *nothing[] = {"LD_AUDIT=", "LD_LIBRARY_PATH=", "LD_PRELOAD="};
    struct words settings = {nothing, is_privileged ? OPAL_COUNT_OF(nothing) : 0};
    struct linkage linkage =
        linkage_of((struct linkage_question){.path = path, .settings = settings, .is_thorough = true});
    if (linkage.failure) {
        printf("unknown\n");
        fflush(stdout);
        refuse("the loader cannot list the libraries of %s: %s", path, linkage.failure);
    }
    enum outcome outcome = linkage.count ? explain_linkage(&linkage) : NO_MPI;
    linkage_free(&linkage);
    return outcome;
}

static enum outcome explain_python(const struct subject *subject)
{
    struct python_answer answer = subject_ask_python(subject);
    enum outcome outcome = NO_MPI;
    if (answer.library) {
        const char *vendor = vendor_of_library(answer.library);
        printf("%s (%s)\n    mpi4py opens that library itself, and then chooses %s.\n", vendor,
               answer.library, basename(answer.module ?: "no module"));
        outcome = vendor == oriel ? ORIEL : ANOTHER_MPI;
    } else if (answer.module) {
        outcome = explain_file(answer.module, false);
    }
    if (outcome == NO_MPI && answer.failure)
        printf("none found\n    Python cannot look for mpi4py: %s\n", answer.failure);
    else if (outcome == NO_MPI)
        printf("none found\n    This Python has no mpi4py%s.\n",
               answer.module ? " that needs an MPI library" : "");
    free(answer.module);
    free(answer.library);
    free(answer.failure);
    return outcome;
}

static enum outcome explain(const char *setting, const struct subject *subject)
{
    const struct binary *binary = &subject->binary;
    printf("%s: ", setting);
    enum outcome outcome =
        binary->kind == BINARY_DYNAMIC ? explain_file(subject->path, binary->is_privileged) : NO_MPI;
    if (outcome != NO_MPI)
        return outcome;
    if (subject->is_python)
        return explain_python(subject);
    const char *vendor = vendor_of(binary);
    if (vendor) {
        printf("%s\n    It is linked into %s, so nothing can replace it.\n", vendor, subject->path);
        return vendor == oriel ? ORIEL : ANOTHER_MPI;
    }
    printf("none found\n    %s needs no MPI library when it starts.\n", subject->path);
    return NO_MPI;
}

static void print_caveats(const struct subject *subject)
{
    const char *loader = subject->binary.loader;
    if (subject->binary.is_privileged)
        printf("%s gains privileges, so the loader ignores LD_AUDIT and LD_LIBRARY_PATH for it.\n",
               subject->path);
    if (loader && !binary_is_same_file(loader, binary_own_loader()))
        printf("%s has its own loader, %s, which may look in other folders than the system's does.\n",
               subject->path, loader);
}

int which_explain(const char *name)
{
    struct subject subject = subject_find(name);
    if (subject.binary.kind == BINARY_OTHER)
        refuse("%.256s is neither a program, a library nor a script that begins with #!", subject.path);
    if (subject.binary.kind == BINARY_FOREIGN)
        refuse("%.256s was built for another processor or word size than Oriel was", subject.path);
    print_caveats(&subject);
    enum outcome here = explain("In this environment", &subject);
    redirect_turn_on();
    enum outcome under_mpirun = explain("Under Oriel's mpirun", &subject);
    if (under_mpirun == NO_MPI && !subject.is_python && subject.binary.kind == BINARY_DYNAMIC)
        printf("If it starts another program or opens a library that uses MPI, ask about that file.\n");
    else if (under_mpirun == ORIEL && here != ORIEL)
        printf("To get Oriel under other launchers too, run `module load oriel`, or add %s to LD_AUDIT.\n",
               redirect_module());
    binary_close(&subject.binary);
    free(subject.path);
    if (under_mpirun == ORIEL)
        return here == ORIEL ? STATUS_ORIEL : STATUS_ONLY_UNDER_MPIRUN;
    return under_mpirun == ANOTHER_MPI ? STATUS_ANOTHER_MPI : STATUS_NO_MPI;
}
