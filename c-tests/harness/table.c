#include "table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

/* Gives the text up to `separator`, and moves on. At the end of the text, `rest` becomes NULL. */
static char *cut(char **rest, char separator) {
    char *start = *rest, *end = strchr(start, separator);
    if (end) *end++ = 0;
    *rest = end;
    return start;
}

static int split_line(Table *table, const char **cells) {
    char *line = cut(&table->unread, '\n');
    int count = 0;
    while (line) {
        CHECK_LT(count, TABLE_MAX_COLUMNS);
        cells[count++] = cut(&line, '\t');
    }
    return count;
}

Table open_table(const char *file_name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", DATA_FOLDER, file_name);
    FILE *file = open_file(path, "r");
    if (!file) FAIL("cannot open %s", path);
    CHECK_EQ(fseek(file, 0, SEEK_END), 0);
    size_t size = (size_t)ftell(file);
    rewind(file);
    Table table = {.unread = calloc(size + 1, 1)};
    CHECK(table.unread && fread(table.unread, size, 1, file) == 1);
    fclose(file);
    table.column_count = split_line(&table, table.names);
    return table;
}

bool next_row(Table *table) {
    if (!table->unread || !*table->unread) {
        set_context("after the last row");
        return false;
    }
    int count = split_line(table, table->cells);
    set_context("row %s", table->cells[0]);
    CHECK_EQ(count, table->column_count);
    return true;
}

const char *cell(const Table *table, const char *column) {
    for (int i = 0; i < table->column_count; i++)
        if (strcmp(table->names[i], column) == 0) return table->cells[i];
    FAIL("no column is named %s", column);
}

bool cell_is(const Table *table, const char *column, const char *text) {
    return strcmp(cell(table, column), text) == 0;
}

int64_t cell_number(const Table *table, const char *column) {
    const char *text = cell(table, column);
    char *end;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end) FAIL("%s holds \"%s\", which is no number", column, text);
    return number;
}

const char *cell_exception(const Table *table) {
    const char *dot = strrchr(cell(table, "exception"), '.');
    CHECK(dot);
    return dot + 1;
}
