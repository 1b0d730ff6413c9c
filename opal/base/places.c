/* From a stack's frames to files, lines and functions. */
#include "opal/base/fatal.h"
#include "opal/base/module.h"
#include "opal/base/source_line.h"
#include "opal/base/stack.h"
#include "opal/wait/mutex.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MOST_INLINED 8

/* The names are the user's, and must not break a line or drive the terminal. */
OPAL_PRINTF(1, 2) static char *printable(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\177')
            *at = '?';
    return memcpy(opal_malloc(strlen(text) + 1), text, strlen(text) + 1);
}

static void add_place(struct opal_stack *stack, struct opal_place place)
{
    stack->places = opal_realloc(stack->places, (stack->place_count + 1) * sizeof place);
    stack->places[stack->place_count++] = place;
}

static int find_lines(const char *file, uint64_t address, struct opal_source_line lines[MOST_INLINED])
{
    static opal_source_line_finder *find;
    char error[256];
    if (!find)
        find = opal_module_load("source_line", "opal_find_source_lines", error, sizeof error);
    return find ? find(file, address, lines, MOST_INLINED) : 0;
}

static void resolve_one_frame(struct opal_stack *stack)
{
    char *copy = strndup(stack->frames, strcspn(stack->frames, "\n")), *rest = copy;
    uint64_t number = strtoull(strsep(&rest, "\t") ?: "", NULL, 0);
    const char *file = strsep(&rest, "\t") ?: "?", *object = printable("%s", basename(file));
    struct opal_source_line lines[MOST_INLINED] = {{.source = file, .line = (int)number, .function = rest}};
    int count = rest ? 1 : find_lines(file, number, lines);
    for (const struct opal_source_line *at = lines; at < lines + count; at++) {
        const char *location = at->source ? printable("%s:%d", basename(at->source), at->line)
                                          : printable("%.200s+%#" PRIx64, at->function, at->offset);
        add_place(stack, (struct opal_place){location, printable("%s", at->function), object, at->source});
    }
    if (!count)
        add_place(stack, (struct opal_place){printable("%s+%#" PRIx64, object, number), "", object, false});
    free(copy);
}

/* Each frame is a stack too, so those that stacks share are looked up once. */
const struct opal_stack *opal_stack_resolve(struct opal_stack *stack)
{
    static struct opal_mutex mutex;
    OPAL_LOCK_UNTIL_RETURN(&mutex);
    if (stack->places)
        return stack;
    for (const char *line = stack->frames, *end; (end = strchr(line, '\n')); line = end + 1) {
        char *text = strndup(line, end + 1 - line);
        struct opal_stack *frame = opal_stack_of(text ?: "");
        free(text);
        if (!frame->places)
            resolve_one_frame(frame);
        for (int i = 0; frame != stack && i < frame->place_count; i++)
            add_place(stack, frame->places[i]);
    }
    return stack;
}

const struct opal_place *opal_stack_user_place(struct opal_stack *stack)
{
    opal_stack_resolve(stack);
    for (int i = 0; i < stack->place_count; i++)
        if (stack->places[i].has_line)
            return &stack->places[i];
    return stack->places;
}

const char *opal_stack_location(struct opal_stack *stack)
{
    const struct opal_place *place = opal_stack_user_place(stack);
    return place ? place->location : "an unknown place";
}

void opal_place_print(FILE *file, const struct opal_place *place)
{
    fputs(place->location, file);
    if (*place->function)
        fprintf(file, " in %s", place->has_line ? place->function : place->object);
}

void opal_stack_print(FILE *file, struct opal_stack *stack, const char *lead)
{
    opal_stack_resolve(stack);
    for (int i = 0; i < stack->place_count; i++) {
        fprintf(file, "%s%s ", lead, i ? "by" : "at");
        opal_place_print(file, &stack->places[i]);
        fputc('\n', file);
    }
}
