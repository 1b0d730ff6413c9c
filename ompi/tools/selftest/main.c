#include "ompi/tools/selftest/selftest.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BAD_USAGE = 2 };

int rank, size;

static const char usage[] =
    "usage: mpirun -N 2 oriel-selftest [--folder FOLDER]\n"
    "Checks Oriel on the job's nodes, and prints the routes between ranks and their speed.\n"
    "  --folder FOLDER  also write and read a file there, which every node must see\n";

/* Returns the exit status, after saying why the test cannot run; or 0 if it can. */
static int refusal(const char *version, const char *bad_argument)
{
    if (!bad_argument && strncmp(version, "Oriel", strlen("Oriel")) == 0 && size > 1)
        return 0;
    if (rank == 0 && bad_argument)
        fprintf(stderr, "oriel-selftest: \"%s\" is no option, or lacks its value\n%s", bad_argument, usage);
    else if (rank == 0 && strncmp(version, "Oriel", strlen("Oriel")) != 0)
        fprintf(stderr,
                "oriel-selftest: another MPI library has been loaded in Oriel's place: %s\n"
                "Unload its module, or take its folder out of LD_LIBRARY_PATH.\n",
                version);
    else if (rank == 0)
        fprintf(stderr, "oriel-selftest: this job has one rank, and the test needs two or more\n%s", usage);
    return BAD_USAGE;
}

static void print_advice(struct nodes nodes, bool crossed_by_tcp)
{
    if (nodes.count == 1)
        puts("\nAll ranks are on one node, so no network was tested.");
    else if (crossed_by_tcp && nodes.at[0].cards && nodes.at[1].cards)
        puts("\nThe nodes have RDMA cards, but TCP carried data. To learn why, run again with\n"
             "OMPI_MCA_btl_base_verbose=1 and OMPI_MCA_osc_base_verbose=1.");
    for (int i = 1; i < nodes.count; i++) {
        if (strcmp(nodes.at[i].name, nodes.at[i - 1].name) == 0) {
            printf("\nThe ranks on %s do not all share memory, as when they differ in user or network "
                   "namespace.\n",
                   nodes.at[i].name);
            break;
        }
    }
}

static void run_everything(const char *version, const char *folder)
{
    struct nodes nodes = find_nodes();
    if (rank == 0)
        printf("%s\n%d ranks on %d node%s\n", version, size, nodes.count, nodes.count == 1 ? "" : "s");
    print_nodes(nodes);
    if (rank == 0)
        puts("\nChecks");
    check_communication();
    if (folder)
        check_file(folder);
    if (nodes.at[0].second_rank >= 0)
        print_speed(nodes.at[0].second_rank, "on the same node");
    bool crossed_by_tcp = false;
    if (nodes.count > 1) {
        char where[MPI_MAX_PROCESSOR_NAME + 8];
        snprintf(where, sizeof where, "on %s", nodes.at[1].name);
        crossed_by_tcp = print_speed(nodes.at[1].first_rank, where);
    }
    if (rank == 0) {
        print_advice(nodes, crossed_by_tcp);
        puts(failures() ? "\nThe self-test FAILED." : "\nThe self-test passed.");
    }
    free(nodes.at);
}

int main(int argc, char **argv)
{
    const char *folder = NULL, *bad_argument = NULL;
    for (int i = 1; i < argc && !bad_argument; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return fputs(usage, stdout) < 0;
        if (strcmp(argv[i], "--folder") == 0 && i + 1 < argc && *argv[i + 1])
            folder = argv[++i];
        else
            bad_argument = argv[i];
    }
    /* If the job dies, what has been printed shows how far it got. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_library_version(version, &(int){0});
    version[strcspn(version, "\n")] = '\0';
    int status = refusal(version, bad_argument);
    if (!status)
        run_everything(version, folder);
    MPI_Finalize();
    return status ?: failures() ? EXIT_FAILURE : EXIT_SUCCESS;
}
