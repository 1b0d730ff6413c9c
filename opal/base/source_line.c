#include "opal/base/source_line.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

struct opened {
    struct opened *next;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be read */
    char file[];
};

static Dwfl_Module *module_of(const char *file)
{
    /* The standard search for separate debug files could ask a server; this one stays on the disk. */
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    static struct opened *all;
    for (const struct opened *known = all; known; known = known->next)
        if (strcmp(known->file, file) == 0)
            return known->module;
    struct opened *opened = malloc(sizeof *opened + strlen(file) + 1);
    if (!opened)
        return NULL;
    *opened = (struct opened){.next = all, .session = dwfl_begin(&callbacks)};
    memcpy(opened->file, file, strlen(file) + 1);
    all = opened;
    Dwfl_Module *module = opened->session ? dwfl_report_elf(opened->session, file, file, -1, 0, true) : NULL;
    return opened->module = module && dwfl_report_end(opened->session, NULL, NULL) == 0 ? module : NULL;
}

/* Every unit may have to be tried, since clang writes no table of their addresses. */
static Dwarf_Die *find_unit(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

static Dwarf_Word number_in(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
    return value;
}

/* Appends the functions below `parent` that hold the address, innermost first. */
static int find_functions(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *found, int capacity)
{
    Dwarf_Die child;
    for (int done = dwarf_child(parent, &child); !done; done = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (!is_function && tag != DW_TAG_lexical_block && tag != DW_TAG_namespace && tag != DW_TAG_module)
            continue;
        /* A nested function's code lies outside its parent's. */
        int count = find_functions(&child, address, found, capacity);
        if (count && (count == capacity || dwarf_tag(&found[count - 1]) == DW_TAG_subprogram))
            return count;
        if (is_function && dwarf_haspc(&child, address) > 0)
            found[count++] = child;
        if (count)
            return count;
    }
    return 0;
}

static int describe(Dwarf_Die *unit, Dwarf_Addr address, struct opal_source_line *lines, int capacity)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    if (!line || dwarf_lineno(line, &lines->line) != 0 || !(lines->source = dwarf_linesrc(line, NULL, NULL)))
        return 0;
    Dwarf_Die functions[capacity];
    Dwarf_Files *files = NULL;
    int count = find_functions(unit, address, functions, capacity);
    dwarf_getsrcfiles(unit, &files, NULL);
    for (int i = 0; i < count; i++) {
        if (i) {
            Dwarf_Die *inlined = &functions[i - 1];
            lines[i].source = dwarf_filesrc(files, number_in(inlined, DW_AT_call_file), NULL, NULL) ?: "?";
            lines[i].line = (int)number_in(inlined, DW_AT_call_line);
        }
        lines[i].function = dwarf_diename(&functions[i]) ?: "";
    }
    return OPAL_MAX(count, 1);
}

int opal_find_source_lines(const char *file, uint64_t address, struct opal_source_line *lines, int capacity)
{
    Dwfl_Module *module = module_of(file);
    if (!module)
        return 0;
    *lines = (struct opal_source_line){.function = ""};
    Dwarf_Addr bias;
    Dwarf_Die *unit = find_unit(module, address, &bias);
    int count = unit ? describe(unit, address - bias, lines, capacity) : 0;
    if (*lines->function)
        return count;
    GElf_Sym symbol;
    GElf_Off offset = 0;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    lines->function = name ?: "";
    lines->offset = offset;
    return count ?: name != NULL;
}
