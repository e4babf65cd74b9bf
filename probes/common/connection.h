/* The probe's one connection to the collector.
 *
 * Any failure ends it for good, after which every call here does nothing: the probe steps aside,
 * and the program runs on. A forked child starts with no connection. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire.h"

/* All zero until the collector has answered, and the same from then on. */
extern Settings settings;

/* Connects unless that has been tried in this process. Returns whether there is a collector. */
bool connection_open(RuntimeId runtime);
bool connection_alive(void);

void connection_send(Message kind, const void *head, size_t head_size, const void *rest,
                     size_t rest_size);
void connection_send_descriptor(Message kind, const void *head, size_t head_size, int descriptor);
void connection_report(Problem problem, uint32_t device, int64_t detail);

/* Returns the answer, for the caller to free, or NULL if it is empty or does not come. */
void *connection_ask(Message kind, const void *head, size_t head_size, size_t *answer_size);
