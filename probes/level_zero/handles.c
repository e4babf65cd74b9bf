#include "level_zero/handles.h"

#include "common/table.h"
#include "level_zero/calls.h"
#include "level_zero/driver.h"

typedef struct {
    uint64_t drivers;
    Handle loaders;
} Alias;

static Table aliases = EMPTY_TABLE;

void handle_note(HandleType type, Handle loaders) {
    Alias alias = {ADDRESS(handle_for_driver(type, loaders)), loaders};
    /* Entries outlive their objects, until the driver uses the handle again. */
    Alias *known = table_find(&aliases, alias.drivers);
    if (known)
        known->loaders = loaders;
    else if (alias.drivers != ADDRESS(loaders))
        table_add_copy(&aliases, &alias, sizeof alias);
}

Handle handle_for_driver(HandleType type, Handle loaders) {
    Handle drivers = loaders;
    if (loaders)
        driver()->zelLoaderTranslateHandle(type, loaders, &drivers);
    return drivers;
}

Handle handle_for_loader(Handle drivers) {
    Alias *alias = table_find(&aliases, ADDRESS(drivers));
    return alias ? alias->loaders : drivers;
}
