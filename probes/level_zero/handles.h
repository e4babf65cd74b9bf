/* With several drivers, the loader may give the program handles of its own in place of a driver's.
 * An extension function takes the driver's, and everything else in the probe goes by the loader's.
 */
#pragma once

#include "level_zero/api.h"

/* For the loader's handle of an object that has just been made. */
void handle_note(HandleType type, Handle loaders);

Handle handle_for_driver(HandleType type, Handle loaders);
/* Returns any other value as it is. */
Handle handle_for_loader(Handle drivers);
