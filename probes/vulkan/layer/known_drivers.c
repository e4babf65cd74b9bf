#include "vulkan/layer/known_drivers.h"

#define VENDOR_GOOGLE 0x1ae0
#define VENDOR_MESA 0x10005

static bool is_lavapipe(const Device *device) {
    return device->vendor == VENDOR_MESA && device->type == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

bool known_drivers_is_swiftshader(const Device *device) {
    return device->vendor == VENDOR_GOOGLE && device->type == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

static void report(const Device *device, const char *name) {
    connection_send(MESSAGE_CAPABILITY, &(DeviceKey){device->dispatch.device_id}, sizeof(DeviceKey),
                    name, strlen(name));
}

void known_drivers_report(const Device *device) {
    if (is_lavapipe(device))
        report(device, "lavapipe");
    else if (known_drivers_is_swiftshader(device))
        report(device, "SwiftShader");
}
