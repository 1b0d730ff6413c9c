/* PMI_process_mapping names each rank's node, and anything else is refused. */
#include "opal/pm/process_mapping.h"

#include "check.h"

static void expect(const char *mapping, const char *nodes)
{
    int node_of[16];
    CHECK(opal_process_mapping_read(mapping, strlen(nodes), node_of));
    for (int i = 0; nodes[i]; i++)
        CHECK_EQ(node_of[i], nodes[i] - '0');
}

int main(void)
{
    expect("(vector,(0,1,1))", "0000");
    expect("(vector,(0,2,2))", "00110011");
    expect("(vector,(0,3,1))", "012012");
    expect("(vector,(0,1,3),(1,2,2))", "0001122");
    expect("(vector,(1,1,1),(0,2,2))", "10011");
    expect("(vector,[(0,3,1)]x4)", "012012012012");
    expect("(vector,0,1,0,2)", "0102");
    expect("(vector,[0,(1,1,2)]x2,(2,1,2),1)", "011011221");
    expect("(vector,(0,1,2),[1,2]x2,0)", "0012120");
    const char *malformed[] = {"",
                               "(vector,[0,1])",
                               "(vector,[0]x0)",
                               "(vector,[[0]x2]x2)",
                               "(vector,[(0,99999,9999)]x999999)",
                               "unknown",
                               "(vector",
                               "(vector)",
                               "(vector,(0,1,1)",
                               "(vector,(0,0,1))",
                               "(vector,(0,1,-1))",
                               "(vector,(0,1))",
                               "(vector,(0,99999999999999999999,1))"};
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
        CHECK(!opal_process_mapping_read(malformed[i], 1, &(int){0}));
    return 0;
}
