/* What a probe knows of the objects of one kind. An entry begins with its 64-bit handle. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    pthread_rwlock_t lock;
    void *root;
} Table;

#define EMPTY_TABLE {PTHREAD_RWLOCK_INITIALIZER, NULL}

void table_init(Table *table);
void table_deinit(Table *table, void (*release)(void *entry));

/* False if memory runs out, or if the handle already has an entry. */
bool table_add(Table *table, void *entry);
/* The same for a copy of the entry, which it allocates. Returns that copy, or NULL. */
void *table_add_copy(Table *table, const void *entry, size_t size);
void *table_find(Table *table, uint64_t handle);
/* Returns the entry, which is then the caller's. */
void *table_remove(Table *table, uint64_t handle);
