/* Turning the redirector on or off for the programs that we start. Whatever else the variables hold stays. */
#pragma once

#include "ompi/tools/redirect/names.h"

/* The redirector of the installation that this tool belongs to, or NULL if it is missing. */
const char *redirect_module(void);
void redirect_turn_on(void);
void redirect_turn_off(void);
/* Takes NAME=VALUE, and returns it with the redirector's part added if NAME is one of its variables. */
char *redirect_added_to(char *setting);
