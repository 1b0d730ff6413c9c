/* How the ranks' output is marked, and which files take it. */
#include "ompi/tools/mpirun/mpirun.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool take_qualifier(struct output_options *output, const char *word)
{
    if (strcasecmp(word, "nocopy") == 0 || strcasecmp(word, "copy") == 0)
        output->only_to_files = strcasecmp(word, "nocopy") == 0;
    else if (strcasecmp(word, "raw") == 0)
        output->raw = true;
    else
        return false;
    return true;
}

/* Only known words are cut off the end, since a path may have colons too. */
static void take_qualifiers(struct output_options *output, char *setting)
{
    for (char *colon; (colon = strrchr(setting, ':')) && take_qualifier(output, colon + 1);)
        *colon = '\0';
}

static const char *path_in(const char *setting)
{
    if (!*setting)
        refuse("the name for the ranks' output files is empty");
    return formatted("%s", setting);
}

void output_options_set_folder(struct output_options *output, const char *setting)
{
    char *text = formatted("%s", setting);
    take_qualifiers(output, text);
    output->folder = path_in(text);
    free(text);
}

/* As in Open MPI, a word may be cut short. */
static bool stands_for(const char *word, size_t length, const char *full, size_t least)
{
    return length >= least && strncasecmp(word, full, length) == 0;
}

void output_options_parse(struct output_options *output, const char *list)
{
    char *text = formatted("%s", list), *rest = text;
    for (char *word; (word = strsep(&rest, ","));) {
        take_qualifiers(output, word);
        size_t length = strcspn(word, "=");
        if (word[length] && stands_for(word, length, "directory", 1))
            output->folder = path_in(word + length + 1);
        else if (word[length] && stands_for(word, length, "filename", 1))
            output->stem = path_in(word + length + 1);
        else if (stands_for(word, length, "tag-fullname", 2))
            output->tag = TAG_STREAM;
        else if (stands_for(word, length, "tag-detailed", 5))
            output->tag = TAG_DETAILED;
        else if (stands_for(word, length, "rank", 3))
            output->tag = TAG_RANK;
        else if (stands_for(word, length, "timestamp", 2))
            output->timestamp = true;
        else if (stands_for(word, length, "merge-stderr-to-stdout", 1))
            output->merge = true;
        else if (!take_qualifier(output, word))
            refuse("--output has no \"%.64s\"; it takes tag, tag-detailed, rank, timestamp, merge, "
                   "dir=FOLDER and "
                   "file=STEM, with :nocopy or :raw",
                   word);
    }
    free(text);
    if (output->folder && output->stem)
        refuse("--output takes dir= or file=, but not both");
}

char *output_options_path(const struct output_options *output, const char *rank, int sink_fd)
{
    if (!output->folder && !output->stem)
        return NULL;
    const char *stream = sink_fd == STDOUT_FILENO ? "out" : "err";
    char *path = output->folder ? formatted("%s/1/rank.%s/std%s", output->folder, rank, stream)
                                : formatted("%s.%s.%s", output->stem, rank, stream);
    for (char *slash = path; *rank != '%' && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            refuse("cannot make the folder %.200s: %s", path, strerror(errno));
        *slash = '/';
    }
    return path;
}
