#include "level_zero/event_pools.h"

#include "common/list.h"
#include "common/table.h"
#include "level_zero/calls.h"
#include "level_zero/driver.h"

#define EVENTS_IN_POOL 256

/* Those of one context. */
typedef struct {
    uint64_t context;
    LIST(Handle) pools, events, idle;
} Stock;

static Table stocks = EMPTY_TABLE;

static Handle make_event(Stock *stock, Handle context) {
    uint32_t flags = EVENT_POOL_FLAG_HOST_VISIBLE | EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    EventPoolDesc pool_description = {STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, flags, EVENTS_IN_POOL};
    EventDesc description = {STRUCTURE_TYPE_EVENT_DESC, NULL, stock->events.count % EVENTS_IN_POOL,
                             EVENT_SCOPE_FLAG_HOST, EVENT_SCOPE_FLAG_HOST};
    Handle pool, event;
    if (stock->events.count == stock->pools.count * EVENTS_IN_POOL &&
        (driver()->zeEventPoolCreate(context, &pool_description, 0, NULL, &pool) ||
         !LIST_ADD(stock->pools, pool)))
        return NULL;
    pool = stock->pools.items[stock->pools.count - 1];
    if (driver()->zeEventCreate(pool, &description, &event) || !LIST_ADD(stock->events, event))
        return NULL;
    return event;
}

Handle event_pools_take(Handle context) {
    Stock *stock = table_find(&stocks, ADDRESS(context));
    if (!stock)
        stock = table_add_copy(&stocks, &(Stock){.context = ADDRESS(context)}, sizeof(Stock));
    if (!stock)
        return NULL;
    return stock->idle.count ? stock->idle.items[--stock->idle.count] : make_event(stock, context);
}

void event_pools_give_back(Handle context, Handle event) {
    Stock *stock = table_find(&stocks, ADDRESS(context));
    if (stock && !driver()->zeEventHostReset(event))
        (void)LIST_ADD(stock->idle, event);
}

void event_pools_destroy(Handle context, bool (*forget)(Handle event)) {
    Stock *stock = table_remove(&stocks, ADDRESS(context));
    if (!stock)
        return;
    bool are_idle = true;
    for (uint32_t index = 0; index < stock->events.count; index++)
        are_idle &= forget(stock->events.items[index]);
    for (uint32_t index = 0; are_idle && index < stock->events.count; index++)
        driver()->zeEventDestroy(stock->events.items[index]);
    for (uint32_t index = 0; are_idle && index < stock->pools.count; index++)
        driver()->zeEventPoolDestroy(stock->pools.items[index]);
    free(stock->pools.items);
    free(stock->events.items);
    free(stock->idle.items);
    free(stock);
}
