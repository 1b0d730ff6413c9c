/* Prints the process whose descendants MPI_Init lets attach. */
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int prctl(int option, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    va_list arguments;
    va_start(arguments, option);
    long value = va_arg(arguments, long);
    va_end(arguments);
    if (option == PR_SET_PTRACER)
        printf("tracer %d\n", (int)value);
    return (int)syscall(SYS_prctl, option, value, 0, 0, 0);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return MPI_Finalize();
}
