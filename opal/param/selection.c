#include "opal/param/selection.h"

#include <stdlib.h>
#include <string.h>

enum likeness {
    SYNONYM,   /* the same thing under another name */
    SIMILAR,   /* does the same job; leaving it out leaves ours in */
    SUBSTITUTE /* likewise, but the user should hear of it */
};

static const struct foreign {
    const char *parameter, *components, *nearest;
    enum likeness likeness;
} foreign[] = {
    {"osc", "rdma", "sm,pt2pt", SIMILAR}, {"osc", "portals4,monitoring", "sm,pt2pt", SUBSTITUTE},
    {"btl", "vader", "sm", SYNONYM},      {"btl", "smcuda", "sm", SIMILAR},
    {"btl", "ofi", "tcp,ofi", SIMILAR},   {"btl", "openib,uct,usnic,ugni,portals4,scif", "tcp", SUBSTITUTE},
    {"pml", "cm", "ob1,ofi", SIMILAR},    {"pml", "yalla,v,monitoring,crcpw", "ob1", SUBSTITUTE},
};

static bool listed(const char *list, const char *word)
{
    size_t length = strlen(word);
    while (*list) {
        size_t span = strcspn(list, ",");
        if (span == length && strncmp(list, word, length) == 0)
            return true;
        list += span + (list[span] == ',');
    }
    return false;
}

bool opal_param_names(const char *selection, const char *component)
{
    return selection[0] != '^' && listed(selection, component);
}

bool opal_param_allows(const char *selection, const char *component)
{
    if (selection[0] == '^')
        return !listed(selection + 1, component);
    return !selection[0] || listed(selection, component);
}

/* Our name for a component: "" if it is to be dropped, NULL if nobody has one of that name. */
static const char *nearest(const struct opal_param_row *row, const char *word, bool excluded, FILE *ignored)
{
    if (listed(row->components, word))
        return word;
    for (const struct foreign *entry = foreign; entry < foreign + OPAL_COUNT_OF(foreign); entry++) {
        if (strcmp(entry->parameter, row->name) != 0 || !listed(entry->components, word))
            continue;
        if (excluded)
            return entry->likeness == SYNONYM ? entry->nearest : "";
        if (entry->likeness == SUBSTITUTE)
            fprintf(ignored, ", %s component %s (using %s)", row->name, word, entry->nearest);
        return entry->nearest;
    }
    return NULL;
}

char *opal_selection_translate(const struct opal_param_row *row, FILE *ignored, char *error,
                               size_t error_bytes)
{
    bool excluded = row->text[0] == '^', valid = true;
    char *words = strdup(row->text + excluded), *rest = NULL, *result = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&result, &length);
    const char *separator = excluded ? "^" : "";
    for (char *word = strtok_r(words, ", \t", &rest); word && valid; word = strtok_r(NULL, ", \t", &rest)) {
        const char *ours = nearest(row, word, excluded, ignored);
        valid = ours;
        if (!ours) {
            snprintf(error, error_bytes, "%s (from %s) has no component \"%.64s\"; the components are %s%s",
                     row->name, row->source, word, row->components,
                     word[0] == '^' ? ", and one ^ before the whole list leaves them out" : "");
        } else if (*ours) {
            fprintf(out, "%s%s", separator, ours);
            separator = ",";
        }
    }
    fclose(out);
    free(words);
    if (valid)
        return result;
    free(result);
    return NULL;
}
