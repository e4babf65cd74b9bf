#include "vulkan/layer/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char **environ;

void identity_report_environment(const Instance *instance) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = settings.messages ? open_memstream(&text, &size) : NULL;
    if (!stream)
        return;
    for (char **each = environ; each && *each; each++)
        fwrite(*each, 1, strlen(*each) + 1, stream);
    if (!fclose(stream))
        connection_send(MESSAGE_ENVIRONMENT, &(InstanceKey){(uintptr_t)instance},
                        sizeof(InstanceKey), text, size);
    free(text);
}

void identity_report_device(const Device *device) {
    const Instance *instance = device->instance;
    VkPhysicalDeviceDriverProperties driver = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceIDProperties ids = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceProperties2 query = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &ids};
    if (device->api_version >= VK_API_VERSION_1_2 ||
        device_supports(device, "VK_KHR_driver_properties"))
        ids.pNext = &driver;
    if (instance->has_queries2)
        instance->dispatch.driver.GetPhysicalDeviceProperties2(device->physical, &query);
    else
        instance->dispatch.driver.GetPhysicalDeviceProperties(device->physical, &query.properties);
    DeviceIdentity identity = {
        .instance = (uintptr_t)instance,
        .device = device->dispatch.device_id,
        .vendor_id = query.properties.vendorID,
        .device_id = query.properties.deviceID,
        .driver_id = driver.driverID,
        .driver_version = query.properties.driverVersion,
        .is_cpu = query.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
    };
    memcpy(identity.device_uuid, ids.deviceUUID, VK_UUID_SIZE);
    memcpy(identity.driver_uuid, ids.driverUUID, VK_UUID_SIZE);
    memcpy(identity.compiler_uuid, query.properties.pipelineCacheUUID, VK_UUID_SIZE);
    char names[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE + sizeof driver];
    int size = snprintf(names, sizeof names, "%s%c%s %s", query.properties.deviceName, 0,
                        driver.driverName, driver.driverInfo);
    connection_send(MESSAGE_IDENTITY, &identity, sizeof identity, names, size);
}
