/* What a program or a library says of itself. The file is only read, and may be damaged. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum binary_kind { BINARY_OTHER, BINARY_SCRIPT, BINARY_FOREIGN, BINARY_STATIC, BINARY_DYNAMIC };

struct binary {
    enum binary_kind kind; /* a foreign one is ELF, but for another processor or word size */
    const char *bytes;
    size_t size;
    const char *loader; /* NULL for a library */
    const char *names;  /* of the libraries and symbols that a dynamic one needs or has */
    size_t names_size;
    const char *entries; /* of its dynamic section */
    size_t entries_size;
    bool is_privileged; /* the loader ignores the environment when it starts this */
};

/* False, with errno set, if the file cannot be read. */
bool binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);
/* The text of the `index`th dynamic entry with a tag such as DT_NEEDED, or NULL. */
const char *binary_entry(const struct binary *binary, long tag, int index);
bool binary_has_name(const struct binary *binary, const char *name);
bool binary_contains(const struct binary *binary, const char *text);
/* The loader that started us. */
const char *binary_own_loader(void);
/* False if either path is NULL or names no file. */
bool binary_is_same_file(const char *one, const char *other);
