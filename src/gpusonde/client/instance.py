"""A Vulkan instance, and what each of its devices offers."""

from dataclasses import dataclass

from gpusonde.client import vk
from gpusonde.client.ffi import Struct, loader

VULKAN_1_0, VULKAN_1_1, VULKAN_1_2, VULKAN_1_3 = (1 << 22 | minor << 12 for minor in range(4))
SMALL_TYPES = "VK_KHR_shader_float16_int8"
_DEBUG_UTILS = b"VK_EXT_debug_utils"


@dataclass(frozen=True)
class DeviceFacts:
    name: str
    api: int
    loader: int
    vendor_id: int
    device_id: int
    driver: str  # its name and its own words for its version; empty if it does not say
    driver_version: int  # each vendor packs it in another way
    driver_id: int
    is_cpu: bool
    # In hexadecimal. The first two are all zeros before Vulkan 1.1.
    device_uuid: str
    driver_uuid: str
    compiler_uuid: str  # that of the pipeline cache
    features: list[str]  # of Vulkan 1.0's and those of `SMALL_TYPES`
    extensions: list[str]
    compute_family: int | None  # the first queue family that computes
    has_timestamps: bool  # in that family
    can_draw: bool  # likewise


class Instance:
    def __init__(self, application_name: str, names_objects: bool = False) -> None:
        self._loader_version = version = VULKAN_1_0
        if hasattr(loader(), vk.EnumerateInstanceVersion.name):
            self._loader_version, version = vk.EnumerateInstanceVersion.get(), VULKAN_1_3
        about = vk.ApplicationInfo(pApplicationName=application_name.encode(), apiVersion=version)
        self.can_name_objects = names_objects and any(
            each.extensionName == _DEBUG_UTILS
            for each in vk.EnumerateInstanceExtensionProperties.enumerate(None)
        )
        extensions = [_DEBUG_UTILS] if self.can_name_objects else []
        info = vk.InstanceCreateInfo(pApplicationInfo=about, ppEnabledExtensionNames=extensions)
        self.handle = vk.CreateInstance.get(info, None)
        self.physical_devices: list[int] = vk.EnumeratePhysicalDevices.enumerate(self.handle)

    def __enter__(self) -> "Instance":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self.close()

    def close(self) -> None:
        vk.DestroyInstance(self.handle, None)

    def describe(self, physical: int) -> DeviceFacts:
        properties = vk.GetPhysicalDeviceProperties.get(physical)
        listed = vk.EnumerateDeviceExtensionProperties.enumerate(physical, None)
        api, extensions = properties.apiVersion, [_text(each.extensionName) for each in listed]
        small_types = vk.PhysicalDeviceShaderFloat16Int8Features()
        driver = vk.PhysicalDeviceDriverProperties()
        ids = vk.PhysicalDeviceIDProperties()
        if min(api, self._loader_version) >= VULKAN_1_1:
            if api >= VULKAN_1_2 or SMALL_TYPES in extensions:
                features = vk.PhysicalDeviceFeatures2(pNext=small_types)
                vk.GetPhysicalDeviceFeatures2(physical, features)
            if api >= VULKAN_1_2 or "VK_KHR_driver_properties" in extensions:
                ids = vk.PhysicalDeviceIDProperties(pNext=driver)
            vk.GetPhysicalDeviceProperties2(physical, vk.PhysicalDeviceProperties2(pNext=ids))
        families = vk.GetPhysicalDeviceQueueFamilyProperties.enumerate(physical)
        computing = (at for at, e in enumerate(families) if e.queueFlags & vk.QUEUE_COMPUTE_BIT)
        family = next(computing, None)
        return DeviceFacts(
            name=_text(properties.deviceName),
            api=api,
            loader=self._loader_version,
            vendor_id=properties.vendorID,
            device_id=properties.deviceID,
            driver=f"{_text(driver.driverName)} {_text(driver.driverInfo)}".strip(),
            driver_version=properties.driverVersion,
            driver_id=driver.driverID,
            is_cpu=properties.deviceType == vk.PHYSICAL_DEVICE_TYPE_CPU,
            device_uuid=bytes(ids.deviceUUID).hex(),
            driver_uuid=bytes(ids.driverUUID).hex(),
            compiler_uuid=bytes(properties.pipelineCacheUUID).hex(),
            features=_offered(vk.GetPhysicalDeviceFeatures.get(physical)) + _offered(small_types),
            extensions=extensions,
            compute_family=family,
            has_timestamps=family is not None and families[family].timestampValidBits > 0,
            can_draw=family is not None
            and bool(families[family].queueFlags & vk.QUEUE_GRAPHICS_BIT),
        )


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _offered(features: Struct) -> list[str]:
    names = (field[0] for field in features._fields_ if field[0] not in ("sType", "pNext"))
    return [name for name in names if getattr(features, name)]
