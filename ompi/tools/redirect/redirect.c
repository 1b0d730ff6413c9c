/* An auditor for the dynamic loader (see rtld-audit(7)): wherever a program asks for one of Open MPI's
 * libraries, or for the standard ABI's, it gets Oriel's. Unlike LD_LIBRARY_PATH this beats an RPATH, and
 * unlike LD_PRELOAD it keeps the search order, so a PMPI tool stays in front. It uses no libc, which would be
 * loaded a second time. It also stops a program built for MPICH, each of whose ranks would take itself for a
 * job of one. */
#include "opal/base/compiler.h"
#include "opal/pm/native.h"

#include <link.h>
#include <linux/limits.h>
#include <sys/syscall.h>

#define OWN_NAME "oriel/redirect.so"

static char path[PATH_MAX + 64];
static size_t folder_length;
static bool is_one_of_several;

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

static void find_folder_in(const char *list)
{
    for (size_t length = 0; *list && length < PATH_MAX; list++) {
        if (after(list, OWN_NAME)) {
            folder_length = length;
            return;
        }
        path[length] = *list;
        length = *list == ':' ? 0 : length + 1;
    }
}

static const char *value_of(char **environment, const char *name_and_equals)
{
    for (; *environment; environment++)
        if (after(*environment, name_and_equals))
            return after(*environment, name_and_equals);
    return NULL;
}

__attribute__((constructor)) static void read_environment(int argc, char **argv, char **environment)
{
    (void)argc, (void)argv;
    find_folder_in(value_of(environment, "LD_AUDIT=") ?: "");
    /* What a rank starts after its MPI_Init has no segment, and what MPICH's own launcher starts has PMI. */
    const char *size = value_of(environment, OPAL_ENV_SIZE "=");
    is_one_of_several =
        size && (size[0] != '1' || size[1]) &&
        (value_of(environment, OPAL_ENV_SEGMENT "=") || value_of(environment, "PMIX_RANK=")) &&
        !value_of(environment, "PMI_FD=");
}

static void system_call(long number, long first, const void *second, long third)
{
#if defined(__x86_64__)
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = (long)second,
                     x2 __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
#else
    (void)number, (void)first, (void)second, (void)third;
    __builtin_trap();
#endif
}

static const char *soname_of(const struct link_map *object)
{
    uintptr_t strings = 0, name = 0;
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB)
            strings = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_SONAME)
            name = entry->d_un.d_val;
    /* The loader has relocated the entry, unless it is read-only. */
    return name ? (const char *)(strings < object->l_addr ? object->l_addr : 0) + strings + name : "";
}

OPAL_EXPORT unsigned la_objopen(struct link_map *object, Lmid_t list, uintptr_t *cookie)
{
    static const char message[] =
        "mpirun: this program was built for MPICH or a relative (Intel MPI, MVAPICH), so each rank would run "
        "alone as rank 0; build it with Oriel's mpicc or Open MPI's, or start it with its own mpiexec\n";
    (void)list, (void)cookie;
    const char *name = is_one_of_several ? soname_of(object) : "";
    if (after(name, "libmpich.so") || after(name, "libmpi.so.12")) {
        system_call(SYS_write, 2, message, sizeof message - 1);
        system_call(SYS_exit_group, 1, NULL, 0);
    }
    return 0;
}

OPAL_EXPORT unsigned la_version(unsigned version)
{
    return OPAL_MIN(version, LAV_CURRENT);
}

OPAL_EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    static const char libraries[][40] = {
        "libmpi.so.40",           "libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40",
        "libmpi_usempif08.so.40", "libmpi_cxx.so.40",   "libmpi_abi.so.1"};
    (void)cookie;
    for (size_t i = 0; flag == LA_SER_ORIG && folder_length && i < OPAL_COUNT_OF(libraries); i++) {
        const char *rest = after(name, libraries[i]);
        if (!rest || *rest)
            continue;
        for (size_t at = 0; at < sizeof libraries[i]; at++)
            path[folder_length + at] = libraries[i][at];
        return path;
    }
    return (char *)name;
}
