/* The stack of a Python interpreter that happens to be in this process, through its stable ABI. */
#pragma once

#include "opal/base/compiler.h"

/* Some address in the interpreter's code, or 0 if there is none. */
uintptr_t opal_python_address(void);

/* Appends up to `most` of this thread's frames, as stack.h writes them. It takes the interpreter's lock, so
 * the caller must hold nothing that another Python thread could be waiting for. */
void opal_python_frames(char *text, size_t capacity, int most);
