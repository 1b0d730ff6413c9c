/* Writing JSON. */
#pragma once

#include <stdio.h>

/* Quotes any bytes as a string that is also safe inside an HTML script. Invalid UTF-8 becomes U+FFFD. */
void opal_json_string(FILE *file, const char *text);
