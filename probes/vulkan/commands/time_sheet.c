#include "vulkan/commands/time_sheet.h"

#include "vulkan/commands/stopwatches.h"

void time_sheet_begin(TimeSheet *sheet, Device *device, uint32_t family, Recording **recordings,
                      uint32_t count) {
    VkDeviceSize values = 0;
    for (uint32_t index = 0; index < count; index++)
        for (uint32_t each = 0; recordings[index] && each < recordings[index]->stopwatches.count;
             each++)
            values += stopwatch_values(recordings[index]->stopwatches.items[each].views);
    sheet->is_awaited =
        values && readback_reserve(&sheet->readback, device, values * sizeof(uint64_t));
    sheet->valid_bits = stopwatch_bits(device, family);
    sheet->used = READBACK_START;
    sheet->launches.count = 0;
}

void time_sheet_add(TimeSheet *sheet, const Recording *recording, uint64_t first_launch,
                    VkCommandBuffer commands) {
    if (!sheet->is_awaited)
        return;
    sheet->used = stopwatches_copy(recording, commands, sheet->readback.buffer, sheet->used);
    for (uint32_t index = 0; index < recording->stopwatches.count; index++) {
        Stopwatch each = recording->stopwatches.items[index];
        sheet->is_awaited &=
            LIST_ADD(sheet->launches, (TimedLaunch){first_launch + each.ordinal, each.views});
    }
}

static void calibrate(TimeSheet *sheet, const Device *device) {
    VkCalibratedTimestampInfoKHR info = {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_KHR, NULL,
                                         VK_TIME_DOMAIN_DEVICE_KHR};
    uint64_t deviation;
    sheet->is_calibrated = device->work.can_calibrate &&
                           !device->dispatch.driver.GetCalibratedTimestampsKHR(
                               device->handle, 1, &info, &sheet->device_time, &deviation);
    sheet->host_time = event_clock();
}

void time_sheet_end(TimeSheet *sheet, const Device *device, uint64_t first_launch,
                    VkCommandBuffer commands) {
    if (!sheet->is_awaited)
        return;
    sheet->first_launch = first_launch;
    readback_end(&sheet->readback, device, commands);
    calibrate(sheet, device);
}

static QueueClock *clock_of(Device *device, VkQueue queue) {
    QueueClock *clock = device->work.clocks;
    while (clock && clock->queue != queue)
        clock = clock->next;
    if (!clock && (clock = malloc(sizeof *clock))) {
        *clock = (QueueClock){device->work.clocks, .queue = queue};
        device->work.clocks = clock;
    }
    return clock;
}

void time_sheet_submitted(TimeSheet *sheet, Device *device, VkQueue queue) {
    sheet->is_awaited = sheet->is_awaited && (sheet->clock = clock_of(device, queue));
    if (sheet->is_awaited)
        sheet->turn = sheet->clock->submitted++;
}

void time_sheet_report(TimeSheet *sheet, Device *device) {
    QueueClock *clock = sheet->clock;
    bool is_due = sheet->is_awaited && sheet->turn == clock->reported;
    const uint64_t *values = is_due ? readback_contents(&sheet->readback) : NULL;
    if (!values)
        return;
    sheet->is_awaited = false;
    clock->reported++;
    uint32_t id = device->dispatch.device_id;
    uint64_t mask = UINT64_MAX >> (64 - sheet->valid_bits), end = 0;
    double period = device->work.timestamp_period;
    if (!sheet->is_calibrated) {
        /* The batch began no sooner than its submit, or than the end of the one before on its
         * queue. */
        sheet->device_time = values[0];
        if (sheet->host_time < clock->last_end)
            sheet->host_time = clock->last_end;
    }
    for (uint32_t index = 0; index < sheet->launches.count; index++) {
        TimedLaunch each = sheet->launches.items[index];
        uint64_t ticks = stopwatch_ticks(values, each.views, mask);
        uint64_t start = sheet->host_time + ((values[0] - sheet->device_time) & mask) * period;
        end = start + ticks * period;
        emit_launch_time(id, each.launch, start, ticks * period);
        values += stopwatch_values(each.views);
    }
    clock->last_end = end;
    emit_batch_timed(id, sheet->first_launch);
}

void time_sheet_deinit(TimeSheet *sheet, const Device *device) {
    readback_deinit(&sheet->readback, device);
    free(sheet->launches.items);
}

void queue_clocks_deinit(Device *device) {
    while (device->work.clocks) {
        QueueClock *clock = device->work.clocks;
        device->work.clocks = clock->next;
        free(clock);
    }
}
