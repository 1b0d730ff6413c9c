/* Linked into programs by mpicc --check: the calls that -fsanitize=thread emits, fed to our checker. */
#include "ompi/checker/hooks.h"

#include <malloc.h>

#define CALLER __builtin_return_address(0)
#define HOOK(result, name, ...)                                                                              \
    result name(__VA_ARGS__);                                                                                \
    result name(__VA_ARGS__)

HOOK(void, __tsan_init, void)
{
    oriel_check_instrumented();
}

#define IGNORED(name)                                                                                        \
    HOOK(void, name, void)                                                                                   \
    {                                                                                                        \
    }
IGNORED(__tsan_func_entry)
IGNORED(__tsan_func_exit)
IGNORED(__tsan_vptr_update)
IGNORED(__tsan_vptr_read)
IGNORED(__tsan_ignore_thread_begin)
IGNORED(__tsan_ignore_thread_end)
IGNORED(__tsan_atomic_signal_fence)

#define ACCESS(name, bytes, writes)                                                                          \
    HOOK(void, name, const void *address)                                                                    \
    {                                                                                                        \
        oriel_check_access(address, bytes, writes, CALLER);                                                  \
    }
#define ACCESSES(bytes)                                                                                      \
    ACCESS(__tsan_read##bytes, bytes, false)                                                                 \
    ACCESS(__tsan_write##bytes, bytes, true)                                                                 \
    ACCESS(__tsan_unaligned_read##bytes, bytes, false)                                                       \
    ACCESS(__tsan_unaligned_write##bytes, bytes, true)
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)

HOOK(void, __tsan_read_range, const void *address, size_t bytes)
{
    oriel_check_access(address, bytes, false, CALLER);
}

HOOK(void, __tsan_write_range, const void *address, size_t bytes)
{
    oriel_check_access(address, bytes, true, CALLER);
}

/* The linker's --wrap sends the program's own calls to one name, and newer Clangs call the other. */
#define COPY(prefix, name)                                                                                   \
    HOOK(void *, prefix##name, void *to, const void *from, size_t bytes)                                     \
    {                                                                                                        \
        oriel_check_access(from, bytes, false, CALLER);                                                      \
        oriel_check_access(to, bytes, true, CALLER);                                                         \
        return __real_##name(to, from, bytes);                                                               \
    }
#define FILL(prefix)                                                                                         \
    HOOK(void *, prefix##memset, void *to, int value, size_t bytes)                                          \
    {                                                                                                        \
        oriel_check_access(to, bytes, true, CALLER);                                                         \
        return __real_memset(to, value, bytes);                                                              \
    }
void *__real_memcpy(void *to, const void *from, size_t bytes);
void *__real_memmove(void *to, const void *from, size_t bytes);
void *__real_memset(void *to, int value, size_t bytes);
COPY(__wrap_, memcpy)
COPY(__tsan_, memcpy)
COPY(__wrap_, memmove)
COPY(__tsan_, memmove)
FILL(__wrap_)
FILL(__tsan_)

void __real_free(void *block);
HOOK(void, __wrap_free, void *block)
{
    oriel_check_forget((uintptr_t)block, (uintptr_t)block + malloc_usable_size(block));
    __real_free(block);
}

/* An atomic is no access, but unless it is relaxed it may order threads. */
#define ORDERED(type, expression)                                                                            \
    {                                                                                                        \
        if (order != __ATOMIC_RELAXED)                                                                       \
            oriel_check_release();                                                                           \
        type outcome = expression;                                                                           \
        if (order != __ATOMIC_RELAXED)                                                                       \
            oriel_check_acquire();                                                                           \
        return outcome;                                                                                      \
    }
#define UPDATE(bits, name, builtin)                                                                          \
    HOOK(uint##bits##_t, __tsan_atomic##bits##_##name, uint##bits##_t *cell, uint##bits##_t value,           \
         int order)                                                                                          \
    ORDERED(uint##bits##_t, builtin(cell, value, __ATOMIC_SEQ_CST))
#define SWAP(bits, name)                                                                                     \
    HOOK(int, __tsan_atomic##bits##_##name, uint##bits##_t *cell, uint##bits##_t *expected,                  \
         uint##bits##_t value, int order)                                                                    \
    ORDERED(int,                                                                                             \
            __atomic_compare_exchange_n(cell, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
#define ATOMICS(bits)                                                                                        \
    HOOK(uint##bits##_t, __tsan_atomic##bits##_load, uint##bits##_t *cell, int order)                        \
    ORDERED(uint##bits##_t, __atomic_load_n(cell, __ATOMIC_SEQ_CST))                                         \
    HOOK(uint##bits##_t, __tsan_atomic##bits##_compare_exchange_val, uint##bits##_t *cell,                   \
         uint##bits##_t expected, uint##bits##_t value, int order)                                           \
    ORDERED(uint##bits##_t, __sync_val_compare_and_swap(cell, expected, value))                              \
    UPDATE(bits, store, __atomic_exchange_n)                                                                 \
    UPDATE(bits, exchange, __atomic_exchange_n)                                                              \
    UPDATE(bits, fetch_add, __atomic_fetch_add)                                                              \
    UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                              \
    UPDATE(bits, fetch_and, __atomic_fetch_and)                                                              \
    UPDATE(bits, fetch_or, __atomic_fetch_or)                                                                \
    UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                                              \
    UPDATE(bits, fetch_nand, __atomic_fetch_nand)                                                            \
    SWAP(bits, compare_exchange_strong)                                                                      \
    SWAP(bits, compare_exchange_weak)
ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

HOOK(void, __tsan_atomic_thread_fence, void)
{
    oriel_check_release();
    atomic_thread_fence(memory_order_seq_cst);
    oriel_check_acquire();
}
