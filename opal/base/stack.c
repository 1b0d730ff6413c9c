/* Unwinding takes microseconds, so it is done once for each path through the program. A path notes where on
 * the stack each of its return addresses lay; while they all lie there again, it is the same path. */
#include "opal/base/stack.h"

#include "opal/base/fatal.h"
#include "opal/base/python_frames.h"
#include "opal/base/unwind.h"
#include "opal/wait/mutex.h"
#include "opal/wait/vci.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUCKET_BITS 12
#define PATHS_PER_BUCKET 512
#define MOST_STACKS 100000
#define MOST_UNWOUND 48
#define TEXT_BYTES 8192

struct path {
    struct path *next;
    const void *return_address, *depth;
    struct opal_stack *compiled;
    bool reaches_python;
    int frame_count;
    struct opal_unwound frames[];
};

/* Paths are made from stacks, so their mutex comes first. */
static struct opal_mutex paths_mutex, stacks_mutex;
static struct opal_stack *stacks[1 << BUCKET_BITS];
static struct path *paths[1 << BUCKET_BITS];
static _Atomic uint32_t stack_count;

static size_t bucket_of(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS);
}

struct opal_stack *opal_stack_of(const char *frames)
{
    OPAL_LOCK_UNTIL_RETURN(&stacks_mutex);
    uint64_t key = 0;
    for (const char *at = frames; *at; at++)
        key = key * 31 + (unsigned char)*at;
    struct opal_stack **bucket = &stacks[bucket_of(key)], *stack = *bucket;
    while (stack && strcmp(stack->frames, frames) != 0)
        stack = stack->next;
    if (stack)
        return stack;
    stack = opal_malloc(sizeof *stack + strlen(frames) + 1);
    *stack = (struct opal_stack){.next = *bucket, .id = stack_count++};
    memcpy(stack->frames, frames, strlen(frames) + 1);
    return *bucket = stack;
}

/* Recursion can make stacks without end; past the limit they have one frame. */
static int depth_wanted(void)
{
    return stack_count < MOST_STACKS ? OPAL_STACK_DEPTH : 1;
}

/* In a Fortran program, whose runtime adds conversions to printf, that would cost as much as unwinding. */
static char *append_hexadecimal(char *end, uint64_t number)
{
    *end++ = '0';
    *end++ = 'x';
    for (int shift = (63 - __builtin_clzll(number | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *end++ = "0123456789abcdef"[number >> shift & 15];
    return end;
}

static void append_frame(char text[TEXT_BYTES], uintptr_t return_address, struct opal_object object)
{
    static char program[PATH_MAX];
    if (!*program && readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        *program = '?';
    const char *path = !object.path ? "?" : *object.path ? object.path : program;
    char *absolute = *path == '/' ? NULL : realpath(path, NULL);
    path = absolute ?: path;
    size_t used = strlen(text), length = strcspn(path, "\t\n");
    if (used + length + 24 < TEXT_BYTES) {
        /* One byte back is inside the call. */
        char *end = append_hexadecimal(text + used, return_address - 1 - object.bias);
        *end++ = '\t';
        memcpy(mempcpy(end, path, length), "\n", 2);
    }
    free(absolute);
}

struct opal_stack *opal_stack_at(const void *return_address)
{
    OPAL_LOCK_UNTIL_RETURN(&paths_mutex);
    char text[TEXT_BYTES] = "";
    append_frame(text, (uintptr_t)return_address, opal_object_at((uintptr_t)return_address));
    return opal_stack_of(text);
}

static bool is_binding(const char *path)
{
    return strstr(path, "/libmpi.so") || strstr(path, "/libmpi_") || strstr(path, "/mpi4py/");
}

/* The stack ends where the C library started the thread, or where Python's own frames take over. */
static struct path *trace_path(const void *return_address, const void *depth)
{
    struct opal_unwound frames[MOST_UNWOUND];
    int count = opal_unwind(frames, MOST_UNWOUND), first = 0;
    while (first < count && frames[first].address != (uintptr_t)return_address)
        first++;
    struct path *path = opal_malloc(sizeof *path + count * sizeof *frames);
    *path = (struct path){.return_address = return_address, .depth = first < count ? depth : NULL};
    const char *interpreter = opal_object_at(opal_python_address()).path;
    char text[TEXT_BYTES] = "";
    for (int i = first < count ? first : 0, kept = 0; i < count && kept < depth_wanted(); i++) {
        path->frames[path->frame_count++] = frames[i];
        struct opal_object object = opal_object_at(frames[i].address);
        path->reaches_python = interpreter && object.path == interpreter;
        if (path->reaches_python || (object.path && strstr(object.path, "/libc.so")))
            break;
        if (object.path && is_binding(object.path))
            continue;
        append_frame(text, frames[i].address, object);
        kept++;
    }
    path->compiled = opal_stack_of(text);
    return opal_realloc(path, sizeof *path + path->frame_count * sizeof *frames);
}

/* Outward, so that each slot is read only if the frames within it are as they were. */
__attribute__((no_sanitize("address", "thread"))) static bool is_current(const struct path *path)
{
    for (const struct opal_unwound *frame = path->frames; frame < path->frames + path->frame_count; frame++)
        if (!frame->slot || *frame->slot != frame->address)
            return false;
    return true;
}

static const struct path *find_path(const void *return_address, const void *depth)
{
    struct path **bucket = &paths[bucket_of((uintptr_t)return_address * 31 + (uintptr_t)depth)];
    struct path **link = bucket, *path;
    for (int tried = 1; (path = *link); link = &path->next, tried++) {
        if (path->return_address == return_address && path->depth == depth && is_current(path)) {
            *link = path->next;
            break;
        }
        if (tried == PATHS_PER_BUCKET) {
            free(path);
            path = *link = NULL;
            break;
        }
    }
    path = path ?: trace_path(return_address, depth);
    path->next = *bucket;
    return *bucket = path;
}

static OPAL_NOINLINE struct opal_stack *with_python_frames(const struct opal_stack *compiled)
{
    char text[TEXT_BYTES];
    snprintf(text, sizeof text, "%s", compiled->frames);
    int most = depth_wanted();
    opal_locks held = opal_thread.held;
    opal_locks_release();
    opal_python_frames(text, sizeof text, most);
    opal_locks_acquire(held);
    return opal_stack_of(text);
}

struct opal_stack *opal_stack_here(const void *return_address)
{
    opal_mutex_lock(&paths_mutex);
    const struct path *path = find_path(return_address, __builtin_frame_address(0));
    struct opal_stack *compiled = path->compiled;
    bool reaches_python = path->reaches_python;
    opal_mutex_unlock(&paths_mutex);
    return reaches_python ? with_python_frames(compiled) : compiled;
}
