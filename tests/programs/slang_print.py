"""Prints from a Slang shader through slangpy."""

from pathlib import Path

import slangpy

Path("kernel.slang").write_text("""[shader("compute")] [numthreads(2, 1, 1)]
void main(uint3 id: SV_DispatchThreadID) {
    printf("slang %u %f", id.x, id.x * 0.5f);
}
""")
options = {"debug_info": slangpy.SlangDebugInfoLevel.standard, "include_paths": [Path.cwd()]}
device = slangpy.Device(type=slangpy.DeviceType.vulkan, compiler_options=options)
kernel = device.create_compute_kernel(device.load_program("kernel.slang", ["main"]))
kernel.dispatch(thread_count=[2, 1, 1])
device.wait()
