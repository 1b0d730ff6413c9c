/* The benchmark's memory and network traffic with no MPI. Arguments and output are those of bench.c. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timing.h"

#define BYTES (4 << 20)

static double *source, *target;
static size_t bytes;
static int connection;
static void (*current)(long);

#define CASE(name, ...)                                                                                      \
    static void name(long iterations)                                                                        \
    {                                                                                                        \
        double *restrict to = target;                                                                        \
        const double *restrict from = source;                                                                \
        _Atomic long *word = (_Atomic long *)target;                                                         \
        for (long i = 0; i < iterations; i++) {                                                              \
            __VA_ARGS__;                                                                                     \
            __asm__ volatile("" : : "r"(to), "r"(from), "r"(word) : "memory");                               \
        }                                                                                                    \
    }

static void receive_word(void)
{
    long word;
    while (recv(connection, &word, sizeof word, MSG_DONTWAIT) <= 0)
        continue;
}

static void send_word(void)
{
    send(connection, &(long){1}, sizeof(long), 0);
}

// clang-format off
CASE(put, to[0] = 1; atomic_thread_fence(memory_order_seq_cst))
CASE(fetch_and_op, atomic_fetch_add(word, 1))
CASE(put_bytes, memcpy(to, from, bytes))
CASE(add_bytes, for (size_t j = 0, count = bytes / 8; j < count; j++) to[j] += from[j])
CASE(strided, for (long j = 0; j < 1024; j++) to[4 * j] = from[j])
CASE(add_patch, for (long row = 0; row < 64; row++) for (long j = 0; j < 32; j++) to[200 * row + j] += from[200 * row + j])
CASE(line_trip, atomic_store(word, 1); while (atomic_load(word)) continue)
CASE(notified, long seen = word[16]; memcpy(to + 512, from, bytes); atomic_fetch_add(word, 1); while (word[16] == seen) continue)
CASE(tcp_trip, send_word(); receive_word())
// clang-format on

/* Starts a process on another core that answers every trip. */
static pid_t start_echo(const cpu_set_t *allowed)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    connection = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, length) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &length) || connect(connection, (void *)&address, length))
        abort();
    _Atomic long *word = (_Atomic long *)target;
    atomic_store(word, 0);
    pid_t echo = fork();
    if (echo == 0)
        connection = accept(listener, NULL, NULL);
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (echo != 0)
        return echo;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bind_to_nth_core(allowed, 1);
    for (long seen = 0;;)
        if (current == tcp_trip) {
            receive_word(), send_word();
        } else if (current == notified) {
            while (atomic_load(word) == seen)
                continue;
            seen++;
            memcpy(target + BYTES / 16, source, bytes);
            atomic_fetch_add(word + 16, 1);
        } else if (atomic_load(word)) {
            atomic_store(word, 0);
        }
}

static double time_batch(long iterations)
{
    double began = now_ns();
    current(iterations);
    return now_ns() - began;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } cases[] = {{"put", put},
                 {"fetch_and_op", fetch_and_op},
                 {"put_bytes", put_bytes},
                 {"add_bytes", add_bytes},
                 {"strided", strided},
                 {"add_patch", add_patch},
                 {"line_trip", line_trip},
                 {"notified", notified},
                 {"tcp_trip", tcp_trip}};
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    bind_to_nth_core(&allowed, 0);
    source = touched(BYTES);
    target = memset(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 0, BYTES);
    for (int i = 1; i < argc; i++)
        for (size_t c = 0, length = strcspn(argv[i], ":"); c < sizeof cases / sizeof *cases; c++) {
            if (strlen(cases[c].name) != length || strncmp(argv[i], cases[c].name, length) != 0)
                continue;
            bytes = argv[i][length] ? strtoul(argv[i] + length + 1, NULL, 10) : 8;
            current = cases[c].run;
            pid_t echo =
                current == line_trip || current == notified || current == tcp_trip ? start_echo(&allowed) : 0;
            printf("%s %.2f\n", argv[i], best_per_iteration(time_batch, 1));
            if (echo > 0 && kill(echo, SIGKILL) == 0)
                waitpid(echo, NULL, 0);
        }
    return 0;
}
