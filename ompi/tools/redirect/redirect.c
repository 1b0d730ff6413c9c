/* An auditor for the dynamic loader (see rtld-audit(7)): wherever a program asks for one of Open MPI's
 * libraries, or for the standard ABI's, it gets Oriel's. Unlike LD_LIBRARY_PATH this beats an RPATH, and
 * unlike LD_PRELOAD it keeps the search order, so a PMPI tool stays in front. It also stops a program built
 * for MPICH, each of whose ranks would take itself for a job of one.
 *
 * The modulefile puts it into every program of a shell, so it must leave all others as they are. */
#include "ompi/tools/redirect/auditor.h"
#include "opal/pm/native.h"

static char path[PATH_MAX + 64];
static size_t folder_length;
static bool is_one_of_several, has_started;

static const char *last_part_of(const char *name)
{
    for (const char *at = name; *at; at++)
        name = *at == '/' ? at + 1 : name;
    return name;
}

static void find_folder_in(const char *list)
{
    for (size_t length = 0; *list && length < PATH_MAX; list++) {
        if (after(list, REDIRECT_MODULE)) {
            folder_length = length;
            return;
        }
        path[length] = *list;
        length = *list == ':' ? 0 : length + 1;
    }
}

__attribute__((constructor)) static void read_environment(int argc, char **argv, char **environment)
{
    restart_prepare(argv, environment);
    /* Open MPI's own ompi_info uses the insides of its library. */
    if (argc < 1 || !after(last_part_of(argv[0]), "ompi_info"))
        find_folder_in(value_of(environment, "LD_AUDIT=") ?: "");
    /* What a rank starts after its MPI_Init has no segment, and what MPICH's own launcher starts has PMI. */
    const char *size = value_of(environment, OPAL_ENV_SIZE "=");
    is_one_of_several =
        size && (size[0] != '1' || size[1]) &&
        (value_of(environment, OPAL_ENV_SEGMENT "=") || value_of(environment, "PMIX_RANK=")) &&
        !value_of(environment, "PMI_FD=");
}

OPAL_EXPORT unsigned la_version(unsigned version)
{
#if defined(__aarch64__)
    /* Before version 2, an audited loader clobbers x8 and halves of the vector registers in lazy calls. */
    if (version < 2)
        restart_to_bind_at_once();
#endif
    return OPAL_MIN(version, LAV_CURRENT);
}

OPAL_EXPORT void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    has_started |= flag == LA_ACT_CONSISTENT;
}

static const char *soname_of(const struct link_map *object)
{
    uintptr_t strings = dynamic_value(object, DT_STRTAB), name = dynamic_value(object, DT_SONAME);
    /* The loader has relocated the entry, unless it is read-only. */
    return name ? (const char *)(strings < object->l_addr ? object->l_addr : 0) + strings + name : "";
}

OPAL_EXPORT unsigned la_objopen(struct link_map *object, Lmid_t list, uintptr_t *cookie)
{
    static const char message[] =
        "mpirun: this program was built for MPICH or a relative (Intel MPI, MVAPICH), so each rank would run "
        "alone as rank 0; build it with Oriel's mpicc or Open MPI's, or start it with its own mpiexec\n";
    (void)cookie;
    const char *name = is_one_of_several ? soname_of(object) : "";
    if (after(name, "libmpich.so") || after(name, "libmpi.so.12")) {
        system_call(SYS_write, 2, message, sizeof message - 1, 0);
        system_call(SYS_exit_group, 1, NULL, 0, 0);
        __builtin_trap();
    }
    if (!has_started && list == LM_ID_BASE)
        restart_if_tls_overflows_with(object);
    return 0;
}

/* The name of the file that the links at `file` lead to, or "" if there is none. */
static const char *real_name_of(const char *file)
{
    static char target[PATH_MAX];
    char link[48], *limit = link + sizeof link - 1;
    long fd = system_call(SYS_openat, AT_FDCWD, file, O_PATH | O_CLOEXEC, 0);
    if (fd < 0)
        return "";
    append_number(append(link, limit, "/proc/self/fd/"), limit, fd);
    long length = system_call(SYS_readlinkat, AT_FDCWD, link, (long)target, sizeof target - 1);
    system_call(SYS_close, fd, NULL, 0, 0);
    target[OPAL_MAX(length, 0)] = '\0';
    return last_part_of(length > 0 ? target : file);
}

/* Programs that open MPI while they run, as Julia and mpi4py's wheels do, give a path or no version. What
 * lies at a path may be MPICH's, or may be missing because the program is trying several. */
static const char *versioned_name_for(const char *name)
{
    if (last_part_of(name) != name)
        return after(last_part_of(name), "libmpi") ? real_name_of(name) : "";
    if (is_equal(name, "libmpi.so"))
        return "libmpi.so.40";
    return is_equal(name, "libmpi_abi.so") ? "libmpi_abi.so.1" : name;
}

OPAL_EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    static const char libraries[][40] = {REDIRECT_LIBRARIES};
    (void)cookie;
    const char *wanted = flag == LA_SER_ORIG && folder_length ? versioned_name_for(name) : "";
    for (size_t i = 0; i < OPAL_COUNT_OF(libraries); i++) {
        const char *rest = after(wanted, libraries[i]);
        if (rest && (!*rest || *rest == '.')) {
            append(path + folder_length, path + sizeof path - 1, libraries[i]);
            return path;
        }
    }
    return (char *)name;
}
