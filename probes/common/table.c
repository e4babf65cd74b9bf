#include "common/table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_handles(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void table_init(Table *table) {
    *table = (Table)EMPTY_TABLE;
}

void table_deinit(Table *table, void (*release)(void *entry)) {
    tdestroy(table->root, release);
    table->root = NULL;
}

bool table_add(Table *table, void *entry) {
    pthread_rwlock_wrlock(&table->lock);
    void **node = tsearch(entry, &table->root, compare_handles);
    bool is_added = node && *node == entry;
    pthread_rwlock_unlock(&table->lock);
    return is_added;
}

void *table_add_copy(Table *table, const void *entry, size_t size) {
    void *copy = malloc(size);
    if (copy && table_add(table, memcpy(copy, entry, size)))
        return copy;
    free(copy);
    return NULL;
}

void *table_find(Table *table, uint64_t handle) {
    pthread_rwlock_rdlock(&table->lock);
    void **node = tfind(&handle, &table->root, compare_handles);
    void *entry = node ? *node : NULL;
    pthread_rwlock_unlock(&table->lock);
    return entry;
}

void *table_remove(Table *table, uint64_t handle) {
    pthread_rwlock_wrlock(&table->lock);
    void **node = tfind(&handle, &table->root, compare_handles);
    void *entry = node ? *node : NULL;
    tdelete(&handle, &table->root, compare_handles);
    pthread_rwlock_unlock(&table->lock);
    return entry;
}
