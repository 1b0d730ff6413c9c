#include "opal/base/json.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

/* Returns the bytes of the character at `text`, or 0 if it is not UTF-8. */
static size_t measure(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    static locale_t utf8;
    utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    wchar_t character;
    size_t room = strnlen(text, 4), bytes = mbrtowc(&character, text, room, &(mbstate_t){0});
    uselocale(before);
    return bytes > room || character > 0x10ffff ? 0 : bytes;
}

void opal_json_string(FILE *file, const char *text)
{
    fputc('"', file);
    for (size_t bytes; *text; text += bytes ?: 1) {
        bytes = measure(text);
        if (!bytes)
            fputs("\\ufffd", file);
        else if ((unsigned char)*text < ' ' || strchr("\"\\<>&", *text))
            fprintf(file, "\\u%04x", (unsigned)*text);
        else
            fwrite(text, 1, bytes, file);
    }
    fputc('"', file);
}
