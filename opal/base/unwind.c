#include "opal/base/unwind.h"

#include <link.h>
#include <unwind.h>

struct walk {
    struct opal_unwound *frames;
    int count, capacity;
    const uintptr_t *callee_low;
};

/* The callee saved its return address: on x86 at the top of its frame, and elsewhere lower down. */
__attribute__((no_sanitize("address", "thread"))) static const uintptr_t *
find_slot(uintptr_t address, const uintptr_t *low, const uintptr_t *high)
{
    enum { MOST_WORDS = 4096 };
    if (!low || high <= low)
        return NULL;
    for (const uintptr_t *slot = high - 1; slot >= low && high - slot <= MOST_WORDS; slot--)
        if (*slot == address)
            return slot;
    return NULL;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *state)
{
    struct walk *walk = state;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    const uintptr_t *low = (const uintptr_t *)_Unwind_GetCFA(context);
    if ((!address && !interrupted) || walk->count == walk->capacity)
        return _URC_END_OF_STACK;
    /* A signal handler may run on a stack of its own. */
    const uintptr_t *slot = interrupted ? NULL : find_slot(address, walk->callee_low, low);
    walk->frames[walk->count++] = (struct opal_unwound){address + interrupted, slot, interrupted};
    walk->callee_low = low;
    /* After a jump to nowhere the unwinder would read the code there. */
    return interrupted && !opal_object_at(address).path ? _URC_END_OF_STACK : _URC_NO_REASON;
}

int opal_unwind(struct opal_unwound *frames, int capacity)
{
    struct walk walk = {.frames = frames, .capacity = capacity};
    _Unwind_Backtrace(add_frame, &walk);
    return walk.count;
}

struct search {
    uintptr_t address;
    struct opal_object found;
};

static int look_in(struct dl_phdr_info *object, size_t bytes, void *state)
{
    (void)bytes;
    struct search *search = state;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && search->address - object->dlpi_addr - part->p_vaddr < part->p_memsz)
            search->found = (struct opal_object){object->dlpi_name, object->dlpi_addr};
    return search->found.path != NULL;
}

struct opal_object opal_object_at(uintptr_t address)
{
    struct search search = {.address = address};
    dl_iterate_phdr(look_in, &search);
    return search.found;
}
