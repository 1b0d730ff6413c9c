/* Compiler and CPU vocabulary shared by every layer. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPAL_LIKELY(x) __builtin_expect(!!(x), 1)
#define OPAL_UNLIKELY(x) __builtin_expect(!!(x), 0)
/* A test that stays a branch of its own. Compilers otherwise merge neighbouring tests by arithmetic, which
 * takes more instructions than branches that are never taken. */
#define OPAL_RARELY(x)                                                                                       \
    (__extension__({                                                                                         \
        __asm__ volatile("");                                                                                \
        OPAL_UNLIKELY(x);                                                                                    \
    }))
/* For a function that is wrong unless inlined, such as one that takes its caller's return address. */
#define OPAL_ALWAYS_INLINE static inline __attribute__((always_inline))
#ifdef __SANITIZE_ADDRESS__
/* Instrumenting every forced copy is slow to compile, and finds nothing more. */
#define OPAL_INLINE static inline
#else
#define OPAL_INLINE OPAL_ALWAYS_INLINE
#endif
#define OPAL_NOINLINE __attribute__((noinline))
#define OPAL_COLD __attribute__((cold, noinline))
#define OPAL_EXPORT __attribute__((visibility("default")))
/* On an extern declaration, lets the compiler address a variable without the GOT. */
#define OPAL_HIDDEN __attribute__((visibility("hidden")))
#define OPAL_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define OPAL_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define OPAL_CACHE_LINE 64
#define OPAL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OPAL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define OPAL_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define OPAL_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* `unit` is a power of two. */
OPAL_INLINE uint64_t opal_align_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

OPAL_INLINE void opal_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Fetches a line and takes it from other caches. On x86-64 the builtin does that only under -mprfchw. */
OPAL_INLINE void opal_prefetch_for_write(const void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Orders earlier stores before later loads. */
OPAL_INLINE void opal_full_fence(void)
{
#if defined(__x86_64__)
    /* Cheaper than mfence; below the stack pointer so that the next `ret` does not depend on it. */
    __asm__ volatile("lock addl $0, -8(%%rsp)" ::: "memory", "cc");
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* The same, straight after an atomic read-modify-write, which on x86 has already done it. */
OPAL_INLINE void opal_fence_after_atomic(void)
{
#if !defined(__x86_64__)
    opal_full_fence();
#endif
}

/* For state that the holders of a lock write and lock-free paths read: each load pairs with each store. */
#define OPAL_OBSERVE(variable) atomic_load_explicit(&(variable), memory_order_acquire)
#define OPAL_PUBLISH(variable, value) atomic_store_explicit(&(variable), (value), memory_order_release)
