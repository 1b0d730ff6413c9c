/* Starting the program again with one variable changed, where the mere presence of an auditor would harm it.
 * If that cannot be done, these functions return and the loader goes on. */
#include "ompi/tools/redirect/auditor.h"

#define TUNABLES "GLIBC_TUNABLES="
#define AUDITORS "LD_AUDIT="

/* glibc's own numbers: the tunable's default, and all the room that there was before the tunable. */
enum { DEFAULT_TLS_ROOM = 512, FIXED_TLS_ROOM = 1664 };

static char **arguments, **variables;
static uintptr_t loader;

void restart_prepare(char **argv, char **environment)
{
    arguments = argv;
    variables = environment;
    while (*environment++)
        ;
    for (const ElfW(auxv_t) *entry = (const void *)environment; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_BASE)
            loader = entry->a_un.a_val;
}

static bool contains(const char *text, const char *word)
{
    while (*text && !after(text, word))
        text++;
    return *text;
}

/* A loader that was itself the command has no base, and has dropped its own arguments. Valgrind would let the
 * new program run unwatched. */
static bool can_start_again(void)
{
    return loader && !contains(value_of(variables, "LD_PRELOAD=") ?: "", "vgpreload");
}

/* With no setting, the variable is removed. */
static void start_again(const char *name_and_equals, char *setting)
{
    static char program[PATH_MAX];
    size_t count = 0;
    while (variables[count])
        count++;
    char *changed[count + 2], **end = changed;
    for (char **variable = variables; *variable; variable++)
        if (!after(*variable, name_and_equals))
            *end++ = *variable;
    *end++ = setting;
    *end = NULL;
    if (system_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", (long)program, sizeof program - 1) > 0)
        system_call(SYS_execve, (long)program, arguments, (long)changed, 0);
}

void restart_to_bind_at_once(void)
{
    if (can_start_again() && !*(value_of(variables, "LD_BIND_NOW=") ?: ""))
        start_again("LD_BIND_NOW=", "LD_BIND_NOW=1");
}

static const ElfW(Phdr) * segments_at(uintptr_t base, int *count)
{
    const ElfW(Ehdr) *file = (const void *)base;
    *count = file->e_phnum;
    return (const void *)(base + file->e_phoff);
}

/* The program's own is counted by glibc. */
static size_t static_tls_of(const struct link_map *object)
{
    if (!*object->l_name || !object->l_addr || !(dynamic_value(object, DT_FLAGS) & DF_STATIC_TLS))
        return 0;
    int count;
    for (const ElfW(Phdr) *segment = segments_at(object->l_addr, &count); count--; segment++)
        if (segment->p_type == PT_TLS)
            return segment->p_memsz + segment->p_align;
    return 0;
}

/* The last setting holds. */
static size_t tls_room_in(const char *tunables)
{
    size_t room = DEFAULT_TLS_ROOM;
    for (; *tunables; tunables++) {
        const char *digit = after(tunables, REDIRECT_TLS_ROOM);
        for (room = digit ? 0 : room; digit && *digit >= '0' && *digit <= '9'; digit++)
            room = 10 * room + (size_t)(*digit - '0');
    }
    return room;
}

/* It came with glibc 2.32, but some systems have it in an earlier one, so we look for its name. */
static bool loader_has_the_tunable(void)
{
    static const char name[] = "glibc.rtld.optional_static_tls";
    int count;
    for (const ElfW(Phdr) *segment = segments_at(loader, &count); count--; segment++) {
        const char *text = (const char *)(loader + segment->p_vaddr);
        for (size_t at = 0; segment->p_type == PT_LOAD && at + sizeof name <= segment->p_filesz; at++)
            if (after(text + at, name))
                return true;
    }
    return false;
}

static void start_with_tls_room(size_t room)
{
    static char setting[4096];
    const char *limit = setting + sizeof setting - 1, *old = value_of(variables, TUNABLES) ?: "";
    char *end = append(append(append(setting, limit, TUNABLES), limit, old), limit, *old ? ":" : "");
    if (append_number(append(end, limit, REDIRECT_TLS_ROOM), limit, room) < limit)
        start_again(TUNABLES, setting);
}

static void start_without_us(void)
{
    static const char message[] =
        "warning: this glibc cannot fit the program's thread-local variables beside Oriel's redirector, so "
        "it starts without; it gets Oriel only if it is linked to it, or by LD_LIBRARY_PATH\n";
    static char setting[2 * PATH_MAX];
    char *limit = setting + sizeof setting - 1, *end = append(setting, limit, AUDITORS), *entry = end;
    bool found = false;
    for (const char *at = value_of(variables, AUDITORS) ?: ""; *at && end < limit;) {
        const char *rest = after(at, REDIRECT_MODULE);
        if (rest) {
            found = true;
            end = entry;
            at = rest + (*rest == ':');
        } else if ((*end++ = *at++) == ':') {
            entry = end;
        }
    }
    *end = '\0';
    if (!found || end == limit)
        return;
    system_call(SYS_write, 2, message, sizeof message - 1, 0);
    /* To such a loader even an empty list counts as one. */
    start_again(AUDITORS, is_equal(setting, AUDITORS) ? NULL : setting);
}

/* Under an auditor glibc sizes static TLS before it has seen the libraries. The room comes out of every
 * thread's stack, so it is enlarged only for those that need it, such as ThreadSanitizer's. */
void restart_if_tls_overflows_with(const struct link_map *object)
{
    static size_t needed;
    size_t more = static_tls_of(object);
    if (!more || !can_start_again())
        return;
    needed += more;
    size_t room = tls_room_in(value_of(variables, TUNABLES) ?: "");
    if (needed > room && loader_has_the_tunable())
        start_with_tls_room(room + needed);
    else if (needed > FIXED_TLS_ROOM && !loader_has_the_tunable())
        start_without_us();
}
