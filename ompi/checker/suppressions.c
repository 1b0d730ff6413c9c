/* The suppressions file: lines of "KIND function|library|line PATTERN". Rank 0 reads it for all. */
#include "ompi/checker/findings.h"
#include "ompi/coll/coll.h"
#include "opal/base/fatal.h"
#include "opal/base/settings_file.h"
#include "opal/param/param.h"
#include "opal/pm/pm.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#define MAX_RULES 10000
#define BLANKS " \t\r\n"

enum part { FUNCTION, LIBRARY, LINE, PARTS };
static const char *const part_names[PARTS] = {"function", "library", "line"};

struct rule {
    enum check_kind kind; /* CHECK_KINDS for any */
    enum part part;
    char pattern[256];
};

static struct rule *rules;
static int rule_count;

static const char *kind_name(enum check_kind kind)
{
    return kind == CHECK_KINDS ? "*" : check_kinds[kind].name;
}

static char *next_word(char **rest)
{
    char *word = *rest + strspn(*rest, BLANKS), *end = word + strcspn(word, BLANKS);
    *rest = end + strspn(end, BLANKS);
    *end = '\0';
    return word;
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_rule(char *line)
{
    const char *kind = next_word(&line), *part = next_word(&line);
    if (!*kind)
        return NULL;
    struct rule rule = {0};
    while (rule.kind <= CHECK_KINDS && strcmp(kind, kind_name(rule.kind)) != 0)
        rule.kind++;
    while (rule.part < PARTS && strcmp(part, part_names[rule.part]) != 0)
        rule.part++;
    size_t length = strlen(line);
    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    if (rule.kind > CHECK_KINDS)
        return "the kind must be race, atomicity, buffer, assertion, left-open, collective, datatype, "
               "not-portable or *";
    if (rule.part == PARTS || !length || length >= sizeof rule.pattern)
        return "after the kind comes function, library or line, and then a name of under 256 bytes";
    if (rule_count == MAX_RULES)
        return "a file has at most 10,000 suppressions";
    memcpy(rule.pattern, line, length);
    rules = opal_realloc(rules, (rule_count + 1) * sizeof rule);
    rules[rule_count++] = rule;
    return NULL;
}

static void read_file(const char *path)
{
    char line[4096];
    FILE *file = fopen(path, "re");
    for (int number = 1; file && fgets(line, sizeof line, file); number++) {
        char *text = opal_settings_line(line, file);
        const char *fault =
            text ? add_rule(text) : "expected a line of under 4096 bytes that ends in LF or CRLF";
        if (fault)
            opal_fatal("%s:%d: %s", path, number, fault);
    }
    if (!file || ferror(file))
        opal_fatal("cannot read the suppressions %s: %s", path, strerror(errno));
    fclose(file);
}

void check_read_suppressions(void)
{
    if (opal_job.rank == 0 && *opal_param.osc_check_suppressions)
        read_file(opal_param.osc_check_suppressions);
    ompi_coll_bcast_bytes(MPI_COMM_WORLD, &rule_count, sizeof rule_count, 0);
    if (!rule_count)
        return;
    rules = rules ?: opal_malloc(rule_count * sizeof *rules);
    ompi_coll_bcast_bytes(MPI_COMM_WORLD, rules, rule_count * sizeof *rules, 0);
}

static const char *part_of(const struct opal_place *place, enum part part)
{
    return part == FUNCTION ? place->function : part == LIBRARY ? place->object : place->location;
}

static bool matches(const struct rule *rule, const struct check_site *site)
{
    const struct opal_stack *stack = site ? opal_stack_resolve(site->stack) : NULL;
    for (int i = 0; stack && i < stack->place_count; i++)
        if (fnmatch(rule->pattern, part_of(&stack->places[i], rule->part), 0) == 0)
            return true;
    return false;
}

bool check_is_suppressed(const struct check_finding *finding)
{
    for (int i = 0; i < rule_count; i++)
        if ((rules[i].kind == CHECK_KINDS || rules[i].kind == finding->kind) &&
            (matches(&rules[i], finding->parties[0].site) || matches(&rules[i], finding->parties[1].site)))
            return true;
    return false;
}

void check_word_suppression(const struct check_finding *finding, char *line, size_t capacity)
{
    const struct opal_stack *stack = opal_stack_resolve(finding->parties[0].site->stack);
    if (!stack->place_count)
        return;
    const struct opal_place *place = stack->places;
    /* These are in every stack, and would silence the whole program. */
    bool is_main = strcmp(place->function, "main") == 0 || strcmp(place->function, "<module>") == 0 ||
                   (stack->place_count == 2 && strcmp(place[1].function, "main") == 0 && place->has_line &&
                    strcasestr(place->location, ".f"));
    enum part part = is_main || !*place->function ? LINE : FUNCTION;
    size_t lead = snprintf(line, capacity, "%s %s ", kind_name(finding->kind), part_names[part]);
    if (lead + snprintf(line + lead, capacity - lead, "%s", part_of(place, part)) >= capacity)
        line[capacity - 2] = '\1';
    for (char *at = line + lead; *at; at++)
        if (strchr("#*[\\ \1", *at))
            *at = *at == '\1' ? '*' : '?';
}

void check_write_suppressions(FILE *file, const struct check_record *records, size_t count)
{
    fputs("# For mpirun --suppressions: a kind of finding; function, library or line; and a name.\n", file);
    for (int i = 0; i < rule_count; i++)
        fprintf(file, "%s %s %s\n", kind_name(rules[i].kind), part_names[rules[i].part], rules[i].pattern);
    for (const struct check_record *record = records; record < records + count; record++) {
        const struct check_record *first = records;
        while (strcmp(first->suppression, record->suppression) != 0)
            first++;
        if (first == record && *record->suppression)
            fprintf(file, "%s  # %s\n", record->suppression, record->parties[0].call);
    }
}
