/* The timestamps of one batch, which the device copies to memory that the host can read. */
#pragma once

#include "vulkan/commands/readback.h"
#include "vulkan/commands/recordings.h"

typedef struct {
    uint64_t launch;
    uint32_t views;
} TimedLaunch;

/* A queue's sheets are reported in the order of their submission. */
typedef struct QueueClock {
    struct QueueClock *next;
    VkQueue queue;
    uint64_t submitted, reported; /* counts of sheets */
    uint64_t last_end;
} QueueClock;

typedef struct {
    Readback readback;
    VkDeviceSize used;
    LIST(TimedLaunch) launches;
    uint64_t first_launch;
    uint32_t valid_bits;
    bool is_awaited;
    /* The host's clock at the submit, and the device's at that moment if it could be read. */
    uint64_t host_time, device_time;
    bool is_calibrated;
    QueueClock *clock;
    uint64_t turn; /* how many sheets went to its queue before it */
} TimeSheet;

/* If there is no room for the timestamps of these recordings, the sheet stays empty. */
void time_sheet_begin(TimeSheet *sheet, Device *device, uint32_t family, Recording **recordings,
                      uint32_t count);
void time_sheet_add(TimeSheet *sheet, const Recording *recording, uint64_t first_launch,
                    VkCommandBuffer commands);
void time_sheet_end(TimeSheet *sheet, const Device *device, uint64_t first_launch,
                    VkCommandBuffer commands);

/* Hold `device->work.lock` for these two. */
void time_sheet_submitted(TimeSheet *sheet, Device *device, VkQueue queue);
/* Sends the times, once, if the device has written them and its queue's earlier ones have gone. */
void time_sheet_report(TimeSheet *sheet, Device *device);

void time_sheet_deinit(TimeSheet *sheet, const Device *device);
void queue_clocks_deinit(Device *device);
