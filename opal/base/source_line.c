#include "opal/base/source_line.h"

#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <string.h>

/* Every unit is tried, since clang writes no table of their addresses. */
static Dwarf_Line *find_line(Dwfl_Module *module, uint64_t address)
{
    Dwarf_Addr bias;
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));)
        if (dwarf_haspc(unit, address - bias) > 0)
            return dwarf_getsrc_die(unit, address - bias);
    return NULL;
}

bool opal_find_source_line(const char *file, uint64_t address, char *text, size_t capacity)
{
    /* The standard search for separate debug files could ask a server; this one stays on the disk. */
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = session ? dwfl_report_elf(session, file, file, -1, 0, true) : NULL;
    bool found = false;
    if (module && dwfl_report_end(session, NULL, NULL) == 0) {
        Dwarf_Line *line = find_line(module, address);
        const char *source = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
        int number;
        GElf_Off offset;
        GElf_Sym symbol;
        const char *function = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
        if (source && dwarf_lineno(line, &number) == 0)
            found = snprintf(text, capacity, "%s:%d", basename(source), number) > 0;
        else if (function)
            found = snprintf(text, capacity, "%s+%#llx", function, (unsigned long long)offset) > 0;
    }
    dwfl_end(session);
    return found;
}
