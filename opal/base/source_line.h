/* The module "source_line", which reads debug information with elfutils' libdw. */
#pragma once

#include "opal/base/compiler.h"

/* Writes "file.c:12", or else "function+0x1c", for an address as `file` was linked. False if neither is
 * known. */
typedef bool opal_source_line_finder(const char *file, uint64_t address, char *text, size_t capacity);

OPAL_EXPORT opal_source_line_finder opal_find_source_line;
