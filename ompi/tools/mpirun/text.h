/* Messages, word lists, numbers and hand-typed files, for mpirun and ompi_info. */
#pragma once

#include "opal/base/compiler.h"

/* A list that ends with NULL, once it has any word. */
struct words {
    char **at;
    int count;
};

/* Prints "mpirun: <message>" at once. While ranks run, output_say does that. */
void say(const char *format, ...) OPAL_PRINTF(1, 2);
#define refuse(...) (say(__VA_ARGS__), exit(EXIT_FAILURE))
char *formatted(const char *format, ...) OPAL_PRINTF(1, 2);
void words_add(struct words *words, const char *word);
/* Adds the words of a line, up to one that begins with #. Quotes keep a word together, and mean nothing else.
 */
void words_add_line(struct words *words, const char *line, const char *where);
/* In either case. `text` may be NULL. */
bool starts_with(const char *text, const char *word);
/* Refuses anything but a whole number within the bounds. */
int number_for(const char *what, const char *text, int least, int most);

/* `where` is "path:number". */
typedef void line_taker(void *state, char *line, char *where);
/* Calls `take` with each line that has more than a comment. Refuses a bad file. */
void read_lines(const char *what, const char *path, line_taker *take, void *state);
/* The same, but `take` gets the comment too, for files in which a # may be part of a word. */
void read_whole_lines(const char *what, const char *path, line_taker *take, void *state);
/* Returns a path by which a program that we start can read the lines, and which nobody needs to remove. */
char *write_nameless_file(const struct words *lines);
