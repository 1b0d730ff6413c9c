#include "ompi/tools/mpirun/text.h"

#include "opal/base/fatal.h"
#include "opal/base/settings_file.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void say(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

char *formatted(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        refuse("out of memory");
    return text;
}

void words_add(struct words *words, const char *word)
{
    words->at = opal_realloc(words->at, (words->count + 2) * sizeof(char *));
    words->at[words->count++] = (char *)word;
    words->at[words->count] = NULL;
}

void words_add_line(struct words *words, const char *line, const char *where)
{
    while (*(line += strspn(line, " \t\r\n")) && *line != '#') {
        char *word = formatted("%s", line), *end = word, quote = 0;
        for (; *line && (quote || !strchr(" \t\r\n", *line)); line++) {
            if (quote ? *line == quote : *line == '"' || *line == '\'')
                quote = (char)(quote ? 0 : *line);
            else
                *end++ = *line;
        }
        if (quote)
            refuse("%s: a quote is not closed", where);
        *end = '\0';
        words_add(words, word);
    }
}

int number_for(const char *what, const char *text, int least, int most)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most)
        refuse("%s must be a whole number from %d to %d, not \"%.64s\"", what, least, most, text);
    return (int)value;
}

static void read_file(const char *what, const char *path, bool keeps_comments, line_taker *take, void *state)
{
    char line[8192];
    FILE *file = fopen(path, "re");
    for (int number = 1; file && fgets(line, sizeof line, file); number++) {
        char *comment = strchr(line, '#');
        char *where = formatted("%s:%d", path, number), *text = opal_settings_line(line, file);
        if (!text)
            refuse("%s: expected a line of under %zu bytes that ends in LF or CRLF", where, sizeof line);
        text += strspn(text, " \t\r\n");
        bool is_blank = !*text;
        if (comment && keeps_comments)
            *comment = '#';
        if (!is_blank)
            take(state, text, where);
        free(where);
    }
    if (!file || ferror(file))
        refuse("cannot read the %s %s: %s", what, path, strerror(errno));
    fclose(file);
}

void read_lines(const char *what, const char *path, line_taker *take, void *state)
{
    read_file(what, path, false, take, state);
}

void read_whole_lines(const char *what, const char *path, line_taker *take, void *state)
{
    read_file(what, path, true, take, state);
}

bool starts_with(const char *text, const char *word)
{
    return text && strncasecmp(text, word, strlen(word)) == 0;
}

char *write_nameless_file(const struct words *lines)
{
    int fd = memfd_create("mpirun", 0);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    for (int i = 0; file && i < lines->count; i++)
        fprintf(file, "%s\n", lines->at[i]);
    if (!file || fflush(file) != 0)
        refuse("cannot write the ranks' places for the launch engine: %s", strerror(errno));
    return formatted("/proc/self/fd/%d", fd);
}
