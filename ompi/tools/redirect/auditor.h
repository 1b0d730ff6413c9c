/* What the redirector's files share. They use no libc, which the loader would bring in a second time. */
#pragma once

#include "ompi/tools/redirect/names.h"
#include "opal/base/compiler.h"

#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <sys/syscall.h>

/* restart.c: nothing of the program has run when these are called, so it can be started again. */
void restart_prepare(char **arguments, char **environment);
void restart_to_bind_at_once(void);
void restart_if_tls_overflows_with(const struct link_map *object);

/* What follows `prefix` in `text`, or NULL. */
static inline const char *after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

static inline bool is_equal(const char *text, const char *other)
{
    const char *rest = after(text, other);
    return rest && !*rest;
}

/* Returns the new end, which is `limit` if the text did not fit. */
static inline char *append(char *end, const char *limit, const char *text)
{
    while (*text && end < limit)
        *end++ = *text++;
    *end = '\0';
    return end;
}

static inline char *append_number(char *end, const char *limit, size_t number)
{
    char text[24], *digits = text + sizeof text - 1;
    *digits = '\0';
    do
        *--digits = (char)('0' + number % 10);
    while (number /= 10);
    return append(end, limit, digits);
}

static inline const char *value_of(char **environment, const char *name_and_equals)
{
    for (; *environment; environment++)
        if (after(*environment, name_and_equals))
            return after(*environment, name_and_equals);
    return NULL;
}

static inline long system_call(long number, long first, const void *second, long third, long fourth)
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
    /* The redirector then does only what needs no system call. */
    (void)number, (void)first, (void)second, (void)third, (void)fourth;
    return -1;
#endif
}

static inline uintptr_t dynamic_value(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}
