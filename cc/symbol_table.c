#include "symbol_table.h"

#include <search.h>
#include <stdlib.h>

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const symbol *)left)->name, ((const symbol *)right)->name);
}

symbol *intern_symbol(symbol_table *table, const char *name)
{
    if (matches_any(name, "\"*\" '*'"))
        name = copy_prefix(name + 1, strlen(name) - 2);
    symbol **found = tfind(&(symbol){.name = name}, &table->tree, compare_names);
    if (found)
        return *found;
    symbol *created = allocate_zeroed(sizeof *created);
    created->name = name;
    if (!tsearch(created, &table->tree, compare_names))
        die("out of memory");
    return created;
}
