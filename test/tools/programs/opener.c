/* Opens the library that its argument names, and prints that MPI's version. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char version[8192] = "none";
    void *library = dlopen(argv[argc - 1], RTLD_LAZY);
    if (library)
        ((int (*)(char *, int *))dlsym(library, "MPI_Get_library_version"))(version, &(int){0});
    return puts(version) < 0;
}
