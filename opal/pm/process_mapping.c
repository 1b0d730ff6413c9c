#include "opal/pm/process_mapping.h"

#include "opal/base/fatal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* `ranks_each` ranks on each of `nodes` nodes. A bracket's blocks come again `repeats` times, `period` apart.
 */
struct block {
    long first_node, nodes, ranks_each;
    long first_rank, period, repeats;
};

struct parser {
    const char *at;
    struct block *blocks;
    int count;
    long ranks;
};

static bool take(struct parser *parser, const char *text)
{
    bool found = strncmp(parser->at, text, strlen(text)) == 0;
    parser->at += found ? strlen(text) : 0;
    return found;
}

static bool take_number(struct parser *parser, long *number, long least)
{
    char *end = NULL;
    if (!isdigit((unsigned char)*parser->at))
        return false;
    *number = strtol(parser->at, &end, 10);
    parser->at = end;
    return *number >= least && *number <= INT32_MAX;
}

static bool take_block(struct parser *parser)
{
    struct block *block = &parser->blocks[parser->count++];
    *block = (struct block){.nodes = 1, .ranks_each = 1, .first_rank = parser->ranks};
    bool is_triple = take(parser, "(");
    if (!take_number(parser, &block->first_node, 0) ||
        (is_triple && !(take(parser, ",") && take_number(parser, &block->nodes, 1) && take(parser, ",") &&
                        take_number(parser, &block->ranks_each, 1) && take(parser, ")"))))
        return false;
    parser->ranks += block->nodes * block->ranks_each;
    return parser->ranks <= INT32_MAX;
}

/* A block, or "[BLOCK,BLOCK]x4". */
static bool take_item(struct parser *parser)
{
    int first = parser->count;
    long first_rank = parser->ranks, repeats = 1;
    bool bracket = take(parser, "[");
    do
        if (!take_block(parser))
            return false;
    while (bracket && take(parser, ","));
    if (bracket && !(take(parser, "]x") && take_number(parser, &repeats, 1)))
        return false;
    long period = parser->ranks - first_rank;
    for (int i = first; i < parser->count; i++) {
        parser->blocks[i].period = period;
        parser->blocks[i].repeats = repeats;
    }
    parser->ranks = first_rank + period * repeats;
    return parser->ranks <= INT32_MAX;
}

static long node_at(const struct block *block, long rank)
{
    for (;; block++) {
        long offset = rank - block->first_rank;
        if (offset >= 0 && offset / block->period < block->repeats &&
            offset % block->period < block->nodes * block->ranks_each)
            return block->first_node + offset % block->period / block->ranks_each;
    }
}

bool opal_process_mapping_read(const char *mapping, int size, int *node_of)
{
    /* Each block takes at least two characters. */
    struct parser parser = {mapping, opal_calloc(strlen(mapping) / 2 + 1, sizeof(struct block)), 0, 0};
    bool valid = take(&parser, "(vector");
    do
        valid = valid && take(&parser, ",") && take_item(&parser);
    while (valid && !take(&parser, ")"));
    for (int rank = 0; valid && rank < size; rank++)
        node_of[rank] = (int)(node_at(parser.blocks, rank % parser.ranks) & INT32_MAX);
    free(parser.blocks);
    return valid;
}
