/* Loads a plug-in that uses MPI, unloads it, and goes on. It is not linked to MPI itself. */
#undef NDEBUG
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *plug_in;
static pthread_barrier_t step;
static struct sigaction replaced;

static void call(const char *name, int argument)
{
    ((void (*)(int))dlsym(plug_in, name))(argument);
}

static void *work_and_outlive_the_library(void *unused)
{
    call("work", 0);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return unused;
}

static int count_threads(void)
{
    int entries = 0;
    DIR *threads = opendir("/proc/self/task");
    while (readdir(threads))
        entries++;
    closedir(threads);
    return entries - 2;
}

static void pass_on(int number, siginfo_t *about, void *context)
{
    dprintf(STDERR_FILENO, "the host's handler ran\n");
    replaced.sa_sigaction(number, about, context);
}

int main(int argc, char **argv)
{
    assert(argc == 3);
    int chains = strcmp(argv[2], "chain") == 0;
    struct sigaction before[NSIG] = {0}, after;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    plug_in = dlopen(argv[1], RTLD_NOW);
    assert(plug_in);
    call("start", 0);
    if (chains) {
        before[SIGSEGV] = (struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO};
        sigaction(SIGSEGV, &before[SIGSEGV], &replaced);
    }
    pthread_t thread;
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&thread, NULL, work_and_outlive_the_library, NULL);
    pthread_barrier_wait(&step);
    call("stop", strcmp(argv[2], "leak") != 0);
    dlclose(plug_in);
    pthread_barrier_wait(&step);
    pthread_join(thread, NULL);

    for (int number = 1; number < NSIG; number++)
        assert(sigaction(number, NULL, &after) != 0 || after.sa_handler == before[number].sa_handler);
    stack_t stack;
    sigaltstack(NULL, &stack);
    assert(stack.ss_flags & SS_DISABLE);
    /* A thread that has been joined is listed for a moment longer. */
    while (count_threads() > 1)
        usleep(1000);
    puts(dlopen("libmpi.so.40", RTLD_NOW | RTLD_NOLOAD) ? "kept" : "unloaded");
    fflush(stdout);
    if (chains)
        raise(SIGSEGV);
    return 0;
}
