#include "ompi/tools/redirect/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The linker's name for our own header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static bool holds(const struct binary *binary, size_t offset, size_t bytes)
{
    return offset <= binary->size && bytes <= binary->size - offset;
}

/* Finds a segment of that type which lies within the file. A loaded one must also hold the address. */
static bool find_segment(const struct binary *binary, unsigned type, ElfW(Addr) address, ElfW(Phdr) * found)
{
    const ElfW(Ehdr) *header = (const void *)binary->bytes;
    for (size_t i = 0; i < header->e_phnum; i++) {
        memcpy(found, binary->bytes + header->e_phoff + i * sizeof *found, sizeof *found);
        if (found->p_type == type && found->p_filesz && holds(binary, found->p_offset, found->p_filesz) &&
            (type != PT_LOAD || address - found->p_vaddr < found->p_filesz))
            return true;
    }
    return false;
}

/* 0 if there is none. */
static ElfW(Xword) dynamic_value(const struct binary *binary, ElfW(Sxword) tag, int index)
{
    ElfW(Dyn) entry = {.d_tag = DT_NEEDED};
    for (size_t at = 0; entry.d_tag != DT_NULL && at + sizeof entry <= binary->entries_size;
         at += sizeof entry) {
        memcpy(&entry, binary->entries + at, sizeof entry);
        if (entry.d_tag == tag && index-- == 0)
            return entry.d_un.d_val;
    }
    return 0;
}

static enum binary_kind read_elf(struct binary *binary)
{
    const ElfW(Ehdr) *header = (const void *)binary->bytes;
    if (header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
        header->e_machine != own_header.e_machine)
        return BINARY_FOREIGN;
    ElfW(Phdr) segment;
    if (!holds(binary, header->e_phoff, header->e_phnum * sizeof segment) ||
        (header->e_type != ET_EXEC && header->e_type != ET_DYN))
        return BINARY_OTHER;
    if (find_segment(binary, PT_INTERP, 0, &segment) &&
        !binary->bytes[segment.p_offset + segment.p_filesz - 1])
        binary->loader = binary->bytes + segment.p_offset;
    if (find_segment(binary, PT_DYNAMIC, 0, &segment)) {
        binary->entries = binary->bytes + segment.p_offset;
        binary->entries_size = segment.p_filesz;
    }
    if (!dynamic_value(binary, DT_NEEDED, 0))
        return binary->loader ? BINARY_OTHER : BINARY_STATIC;
    ElfW(Addr) names = dynamic_value(binary, DT_STRTAB, 0);
    if (!find_segment(binary, PT_LOAD, names, &segment))
        return BINARY_OTHER;
    size_t offset = segment.p_offset + (names - segment.p_vaddr);
    binary->names = binary->bytes + offset;
    binary->names_size = dynamic_value(binary, DT_STRSZ, 0);
    return holds(binary, offset, binary->names_size) ? BINARY_DYNAMIC : BINARY_OTHER;
}

static bool is_privileged(int fd, const struct stat *status)
{
    return ((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
           ((status->st_mode & S_ISGID) && status->st_gid != getgid()) ||
           (getuid() != 0 && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

bool binary_open(struct binary *binary, const char *path)
{
    struct stat status;
    *binary = (struct binary){0};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    void *bytes = NULL;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size) {
        binary->is_privileged = is_privileged(fd, &status);
        bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    }
    int error = errno;
    close(fd);
    errno = error;
    if (!bytes || bytes == MAP_FAILED)
        return !bytes;
    binary->bytes = bytes;
    binary->size = status.st_size;
    if (holds(binary, 0, 2) && memcmp(bytes, "#!", 2) == 0)
        binary->kind = BINARY_SCRIPT;
    else if (holds(binary, 0, sizeof own_header) && memcmp(bytes, ELFMAG, SELFMAG) == 0)
        binary->kind = read_elf(binary);
    return true;
}

void binary_close(struct binary *binary)
{
    if (binary->bytes)
        munmap((void *)binary->bytes, binary->size);
    *binary = (struct binary){0};
}

const char *binary_entry(const struct binary *binary, long tag, int index)
{
    size_t at = binary->kind == BINARY_DYNAMIC ? dynamic_value(binary, tag, index) : 0;
    return at && at < binary->names_size && memchr(binary->names + at, 0, binary->names_size - at)
               ? binary->names + at
               : NULL;
}

/* The linker may store a name as the end of a longer one, so only its end is certain. */
bool binary_has_name(const struct binary *binary, const char *name)
{
    return binary->kind == BINARY_DYNAMIC &&
           memmem(binary->names, binary->names_size, name, strlen(name) + 1);
}

bool binary_contains(const struct binary *binary, const char *text)
{
    return binary->bytes && memmem(binary->bytes, binary->size, text, strlen(text));
}

const char *binary_own_loader(void)
{
    static struct binary self;
    if (!self.bytes)
        binary_open(&self, "/proc/self/exe");
    return self.loader;
}

bool binary_is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}
