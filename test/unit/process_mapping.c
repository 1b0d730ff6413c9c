/* PMI_process_mapping names each rank's node leader, and anything else is refused. */
#include "opal/pm/process_mapping.h"

#include "check.h"

static void expect(const char *mapping, const char *leaders)
{
    for (int i = 0; leaders[i]; i++)
        CHECK_EQ(opal_process_mapping_leader(mapping, i), leaders[i] - '0');
}

int main(void)
{
    expect("(vector,(0,1,1))", "0000");
    expect("(vector,(0,2,2))", "00220022");
    expect("(vector,(0,3,1))", "012012");
    expect("(vector,(0,1,3),(1,2,2))", "0003355");
    expect("(vector,(1,1,1),(0,2,2))", "01100");
    expect("(vector,[(0,3,1)]x4)", "012012012012");
    expect("(vector,0,1,0,2)", "0103");
    expect("(vector,[0,(1,1,2)]x2,(2,1,2),1)", "011011661");
    expect("(vector,(0,1,2),[1,2]x2,0)", "0023230");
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
        CHECK_EQ(opal_process_mapping_leader(malformed[i], 0), -1);
    return 0;
}
