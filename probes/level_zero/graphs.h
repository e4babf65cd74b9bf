/* Graphs. While an immediate list is being captured, its commands go into a graph and do not run.
 * A capture spreads to any list that waits for one of its events. */
#pragma once

#include "level_zero/lists.h"

/* Whether the next command of this list could be captured. */
bool graphs_may_capture(const CommandList *list);
/* After a command has been added to the list, and before its return is reported. */
void graphs_note_command(const CommandList *list);
void graphs_forget_list(Handle list);

/* Intel's extension tells of a capture only through a function of its own. */
void graphs_find_query(Handle driver);
