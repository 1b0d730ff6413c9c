/* Lines of the files that people write by hand: parameter files and hostfiles. */
#pragma once

#include <stdio.h>

/* Takes what fgets just read from `file`, and cuts off any byte order mark and # comment. NULL unless it is
 * one whole line that ends in LF, CRLF or the end of the file. */
char *opal_settings_line(char *line, FILE *file);
