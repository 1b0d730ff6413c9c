#include "opal/base/json.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

void opal_json_string(FILE *file, const char *text)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    fputc('"', file);
    for (const char *end = text + strlen(text); text < end;) {
        wchar_t character;
        size_t bytes = mbrtowc(&character, text, end - text, &(mbstate_t){0});
        if (bytes > (size_t)(end - text) || character > 0x10ffff) {
            fputs("\\ufffd", file);
            bytes = 1;
        } else if (character < ' ' || wcschr(L"\"\\<>&", character)) {
            fprintf(file, "\\u%04x", (unsigned)character);
        } else {
            fwrite(text, 1, bytes, file);
        }
        text += bytes;
    }
    fputc('"', file);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
}
