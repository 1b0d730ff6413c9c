/* An auditor for the dynamic loader (see rtld-audit(7)): wherever a program asks for one of Open MPI's
 * libraries, or for the standard ABI's, it gets Oriel's. Unlike LD_LIBRARY_PATH this beats an RPATH, and
 * unlike LD_PRELOAD it keeps the search order, so a PMPI tool stays in front. It uses no libc, which would be
 * loaded a second time. It also stops a program built for MPICH, each of whose ranks would take itself for a
 * job of one; and starts a program again if its libraries need more static TLS than glibc has set aside. */
#include "opal/base/compiler.h"
#include "opal/pm/native.h"

#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <sys/syscall.h>

#define OWN_NAME "oriel/redirect.so"
#define TUNABLES "GLIBC_TUNABLES="
#define TLS_ROOM "glibc.rtld.optional_static_tls="

static char path[PATH_MAX + 64];
static size_t folder_length;
static bool is_one_of_several, has_started;
static char **arguments, **variables;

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
    (void)argc;
    arguments = argv;
    variables = environment;
    find_folder_in(value_of(environment, "LD_AUDIT=") ?: "");
    /* What a rank starts after its MPI_Init has no segment, and what MPICH's own launcher starts has PMI. */
    const char *size = value_of(environment, OPAL_ENV_SIZE "=");
    is_one_of_several =
        size && (size[0] != '1' || size[1]) &&
        (value_of(environment, OPAL_ENV_SEGMENT "=") || value_of(environment, "PMIX_RANK=")) &&
        !value_of(environment, "PMI_FD=");
}

static long system_call(long number, long first, const void *second, long third, long fourth)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = (long)second,
                     x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
    (void)number, (void)first, (void)second, (void)third, (void)fourth;
    __builtin_trap();
#endif
}

static uintptr_t dynamic_value(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static const char *soname_of(const struct link_map *object)
{
    uintptr_t strings = dynamic_value(object, DT_STRTAB), name = dynamic_value(object, DT_SONAME);
    /* The loader has relocated the entry, unless it is read-only. */
    return name ? (const char *)(strings < object->l_addr ? object->l_addr : 0) + strings + name : "";
}

/* The program's own is counted by glibc. */
static size_t static_tls_of(const struct link_map *object)
{
    if (!*object->l_name || !object->l_addr || !(dynamic_value(object, DT_FLAGS) & DF_STATIC_TLS))
        return 0;
    const ElfW(Ehdr) *file = (const void *)object->l_addr;
    const ElfW(Phdr) *segments = (const void *)(object->l_addr + file->e_phoff);
    for (int i = 0; i < file->e_phnum; i++)
        if (segments[i].p_type == PT_TLS)
            return segments[i].p_memsz + segments[i].p_align;
    return 0;
}

/* The last setting holds. */
static size_t tls_room_in(const char *tunables)
{
    size_t room = 0;
    for (; *tunables; tunables++) {
        const char *digit = after(tunables, TLS_ROOM);
        for (room = digit ? 0 : room; digit && *digit >= '0' && *digit <= '9'; digit++)
            room = 10 * room + (size_t)(*digit - '0');
    }
    return room;
}

static char *append(char *end, const char *limit, const char *text)
{
    while (*text && end < limit)
        *end++ = *text++;
    return end;
}

/* Nothing of the program has run yet. If this returns, the loader will say what is wrong. */
static void start_again(char **setting, size_t room)
{
    static char program[PATH_MAX], tunables[4096], number[24];
    char *digits = number + sizeof number - 1, *limit = tunables + sizeof tunables - 1, *old = *setting;
    for (; room; room /= 10)
        *--digits = (char)('0' + room % 10);
    if (append(append(append(tunables, limit, old), limit, ":" TLS_ROOM), limit, digits) == limit ||
        system_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", (long)program, sizeof program - 1) < 0)
        return;
    /* A loader that was itself the command has dropped its own arguments. */
    for (const char *at = program; *at; at++)
        if (after(at, "/ld-linux"))
            return;
    *setting = tunables;
    system_call(SYS_execve, (long)program, arguments, (long)variables, 0);
    *setting = old;
}

/* Under an auditor glibc sizes static TLS before it has seen the libraries. The room comes out of every
 * thread's stack, so it is enlarged only for those that need it, such as ThreadSanitizer's. */
static void make_room_for(const struct link_map *object)
{
    static size_t needed;
    needed += static_tls_of(object);
    for (char **setting = variables; *setting; setting++) {
        size_t room = after(*setting, TUNABLES) ? tls_room_in(*setting) : 0;
        if (room && needed > room)
            start_again(setting, room + needed);
    }
}

OPAL_EXPORT void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    has_started |= flag == LA_ACT_CONSISTENT;
}

OPAL_EXPORT unsigned la_objopen(struct link_map *object, Lmid_t list, uintptr_t *cookie)
{
    static const char message[] =
        "mpirun: this program was built for MPICH or a relative (Intel MPI, MVAPICH), so each rank would run "
        "alone as rank 0; build it with Oriel's mpicc or Open MPI's, or start it with its own mpiexec\n";
    (void)list, (void)cookie;
    const char *name = is_one_of_several ? soname_of(object) : "";
    if (after(name, "libmpich.so") || after(name, "libmpi.so.12")) {
        system_call(SYS_write, 2, message, sizeof message - 1, 0);
        system_call(SYS_exit_group, 1, NULL, 0, 0);
    }
    if (!has_started)
        make_room_for(object);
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
