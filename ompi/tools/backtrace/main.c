/* backtrace HEADING FRAMES: prints a stack for a rank that is in no state to look up its own lines. */
#include "opal/base/module.h"
#include "opal/base/stack.h"

#include <libgen.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: backtrace HEADING FRAMES\n", stderr);
        return EXIT_FAILURE;
    }
    opal_module_folder = dirname(argv[0]);
    /* One write, so that ranks' backtraces do not mix. */
    static char buffer[1 << 16];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    fprintf(stderr, "%s\n", argv[1]);
    opal_stack_print(stderr, opal_stack_of(argv[2]), "  ");
    return fflush(stderr) != 0;
}
