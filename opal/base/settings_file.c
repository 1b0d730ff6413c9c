#include "opal/base/settings_file.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *opal_settings_line(char *line, FILE *file)
{
    const char *end = line + strcspn(line, "\r\n");
    if ((!*end && !feof(file)) || end[strspn(end, "\r\n")])
        return NULL;
    *strchrnul(line, '#') = '\0';
    size_t mark = strlen(BYTE_ORDER_MARK);
    return strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? line + mark : line;
}
