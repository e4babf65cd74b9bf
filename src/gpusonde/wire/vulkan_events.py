"""The Vulkan layer's events. A text that begins "recorded" is timed at recording, not at submit."""

from gpusonde.wire.events import Event, LogType, unlogged

_INIT, _DEINIT, _DEVICE = LogType.INIT, LogType.DEINIT, LogType.DEVICE
_ALLOC, _MODULE, _KERNEL = LogType.ALLOC, LogType.MODULE, LogType.KERNEL
_TRANSFER, _SYNC, _INTERFACE = LogType.DATA_TRANSFER, LogType.SYNC, LogType.INTERFACE
_ERROR, _TOOL = LogType.ERROR, LogType.TOOL

_IN = "recorded in {commands}: "
_WHO = "caller commands bound is_object"
_GROUPS = "{x}x{y}x{z}"
_REGION = "width height depth layers aspect"

# fmt: off
EVENTS = (
    Event("instance", _INIT, 1, "api:version duration text",
          'instance created in {duration} for Vulkan {api}, application "{text}"'),
    Event("instance_extension", _INIT, 2, "text", "instance extension {text}"),
    Event("instance_destroyed", _DEINIT, 1, "", "instance destroyed"),
    Event("device", _DEVICE, 1,
          "api:version largest_allocation largest_buffer most_allocations subgroup_size duration "
          "text",
          "device {device} created in {duration}: {text}, Vulkan {api}"),
    Event("device_extension", _DEVICE, 2, "text", "device {device} extension {text}"),
    Event("heap", _DEVICE, 2, "heap size local:locality budget",
          "device {device} heap {heap}: {size} B, {local}, budget {budget}"),
    Event("device_destroyed", _DEINIT, 1, "duration", "device {device} destroyed in {duration}"),

    Event("allocate", _ALLOC, 1, "memory bytes heap local:locality data",
          "allocated {memory}: {bytes} B from heap {heap}, {local}"),
    Event("import", _ALLOC, 1, "memory bytes data", "imported {memory}: {bytes} B, not counted"),
    Event("allocate_failed", _ALLOC, 1, "bytes heap local:locality result data",
          "could not allocate {bytes} B from heap {heap}: {result}"),
    Event("free", _ALLOC, 1, "memory", "freed {memory}: {bytes} B"),
    Event("buffer", _ALLOC, 2, "buffer size usage data", "created {buffer} of {size} B"),
    Event("image", _ALLOC, 2, "image format width height depth levels layers usage data",
          "created {image} of {width}x{height}x{depth}, {format}"),
    Event("structure", _ALLOC, 2, "structure size data", "created {structure} of {size} B"),
    Event("swapchain", _ALLOC, 2, "swapchain count format width height layers usage data",
          "created {swapchain} with {count} images of {width}x{height}, {format}"),
    Event("bind_buffer", _ALLOC, 2, "buffer memory offset bytes is_sparse",
          "bound {buffer} to {bytes} B at offset {offset} of {memory}"),
    Event("bind_image", _ALLOC, 2, "image memory offset bytes is_sparse",
          "bound {image} to {bytes} B at offset {offset} of {memory}"),
    Event("buffer_destroyed", _DEINIT, 3, "buffer", "destroyed {buffer}"),
    Event("image_destroyed", _DEINIT, 3, "image", "destroyed {image}"),
    Event("structure_destroyed", _DEINIT, 3, "structure", "destroyed {structure}"),
    Event("swapchain_destroyed", _DEINIT, 3, "swapchain", "destroyed {swapchain}"),

    Event("module", _MODULE, 1, "module bytes duration",
          "created {module} of {bytes} B in {duration}"),
    Event("pipeline", _MODULE, 1, "pipeline count duration text",
          "created {text} {pipeline}; the call made {count} in {duration}"),
    Event("shader", _MODULE, 1, "shader count duration",
          "created {shader}; the call made {count} in {duration}"),
    Event("module_destroyed", _DEINIT, 3, "module", "destroyed {module}"),
    Event("pipeline_destroyed", _DEINIT, 2, "pipeline", "destroyed {pipeline}"),
    Event("shader_destroyed", _DEINIT, 2, "shader", "destroyed {shader}"),

    Event("bind_pipeline", _KERNEL, 3, "commands point pipeline", _IN + "bind {pipeline}"),
    Event("bind_shader", _KERNEL, 3, "commands point shader", _IN + "bind {shader}"),
    Event("dispatch", _KERNEL, 1, _WHO + " x y z",
          _IN + "dispatch of " + _GROUPS + " groups with {bound}{label}"),
    Event("dispatch_indirect", _KERNEL, 1, _WHO + " buffer",
          _IN + "indirect dispatch from {buffer} with {bound}{label}"),
    Event("draw", _KERNEL, 1, _WHO + " vertices instances",
          _IN + "draw of {vertices} vertices x {instances} with {bound}{label}"),
    Event("draw_indexed", _KERNEL, 1, _WHO + " indices instances",
          _IN + "draw of {indices} indices x {instances} with {bound}{label}"),
    Event("draw_multi", _KERNEL, 1, _WHO + " vertices instances count",
          _IN + "{count} draws of {vertices} vertices in all x {instances} with {bound}{label}"),
    Event("draw_mesh", _KERNEL, 1, _WHO + " x y z",
          _IN + "mesh draw of " + _GROUPS + " groups with {bound}{label}"),
    Event("draw_indirect", _KERNEL, 1, _WHO + " buffer count",
          _IN + "up to {count} indirect draws from {buffer} with {bound}{label}"),
    Event("trace_rays", _KERNEL, 1, _WHO + " x y z",
          _IN + "trace of " + _GROUPS + " rays with {bound}{label}"),
    Event("trace_rays_indirect", _KERNEL, 1, _WHO,
          _IN + "indirect trace of rays with {bound}{label}"),
    Event("other_launch", _KERNEL, 1, _WHO + " command",
          _IN + "{command} with {bound}{label}"),

    Event("copy_buffer", _TRANSFER, 1, "caller commands source:buffer target:buffer bytes",
          _IN + "copy of {bytes} B from {source} to {target}{label}"),
    Event("copy_to_image", _TRANSFER, 1, "caller commands buffer image " + _REGION,
          _IN + "copy of {bytes} B from {buffer} to {image}{label}"),
    Event("copy_from_image", _TRANSFER, 1, "caller commands buffer image " + _REGION,
          _IN + "copy of {bytes} B from {image} to {buffer}{label}"),
    Event("copy_image", _TRANSFER, 1, "caller commands target:image image " + _REGION,
          _IN + "copy of {bytes} B from {image} to {target}{label}"),
    Event("blit", _TRANSFER, 1, "caller commands source:image target:image count",
          _IN + "blit of {count} regions from {source} to {target}{label}"),
    Event("fill", _TRANSFER, 1, "caller commands buffer offset size",
          _IN + "fill of {bytes} B of {buffer}{label}"),
    Event("update", _TRANSFER, 1, "caller commands buffer bytes",
          _IN + "update of {bytes} B of {buffer}{label}"),
    Event("map", _TRANSFER, 2, "memory offset", "mapped {memory} from offset {offset}"),

    Event("submit", _SYNC, 1, "queue count duration",
          "submitted to {queue} in {duration}; command buffers: {count}"),
    Event("submit_commands", _SYNC, 2, "queue commands", "submitting {commands} to {queue}"),
    Event("wait", _SYNC, 1, "result duration text", "waited {duration} for {text}: {result}"),
    Event("barrier", _SYNC, 3, "commands", _IN + "pipeline barrier{label}"),

    Event("present", _INTERFACE, 1, "queue duration",
          "frame {frame} presented on {queue} in {duration}"),
    Event("label_begin", _INTERFACE, 1, "commands text", _IN + 'label "{text}" begins'),
    Event("label_end", _INTERFACE, 2, "commands", _IN + "label ends"),
    Event("label", _INTERFACE, 1, "commands text", _IN + 'label "{text}"'),
    Event("queue_label_begin", _INTERFACE, 1, "queue text", 'label "{text}" begins on {queue}'),
    Event("queue_label_end", _INTERFACE, 1, "queue", "label ends on {queue}"),
    Event("queue_label", _INTERFACE, 1, "queue text", 'label "{text}" on {queue}'),
    Event("name", _INTERFACE, 2, "type:object_type handle:hex text",
          'named {type} {handle} "{text}"'),
    Event("commands", _INTERFACE, 4, "commands", "created {commands}"),
    Event("begin", _INTERFACE, 3, "commands", "recording {commands}"),
    Event("commands_destroyed", _DEINIT, 4, "commands", "destroyed {commands}"),

    Event("failed", _ERROR, 1, "result text", "{text} returned {result}"),

    Event("features", _TOOL, 1, "", "enabled what printing needs on device {device}"),
    Event("ring", _TOOL, 1, "bytes sharing duration",
          "made a ring of {bytes} B on device {device} in {duration}, shared by {sharing}"),
    Event("own_memory", _TOOL, 1, "bytes index heap flags:memory_flags text",
          "put the {text} of device {device}, {bytes} B, in memory type {index} of heap {heap}: "
          "{flags}"),
    Event("ring_held", _TOOL, 1, "bytes heap local:locality",
          "the ring holds {bytes} B of heap {heap}, {local}"),
    Event("sharing_failed", _TOOL, 1, "sharing result", "no ring by {sharing}: {result}"),
    Event("instrumented", _TOOL, 1, "before after duration",
          "instrumented a shader in {duration}, from {before} B to {after} B"),
    Event("ring_wait", _TOOL, 1, "duration", "held a submit for {duration} to empty the ring"),
    Event("library", _TOOL, 5, "start:hex end:hex bias:hex text", "{text} is at {start} to {end}"),

    # A range of one of a sparse resource's address spaces gets this memory, or with 0 none.
    unlogged("sparse_range", "type handle space start memory offset bytes"),
    unlogged("buffer_address", "buffer address"),

    # With kernel 0, the handle stands for none any longer. `is_plain`: --kernel has kept all of it
    # from being instrumented.
    unlogged("kernel", "type handle kernel renames is_plain"),
    # One for each kernel of a call. With kernel 0, the thread has finished.
    unlogged("compiling", "kernel"),
    # `render_pass` is 1 + the ordinal of its first launch, or 0. The data is a call stack.
    unlogged("launch", "commands bound is_object recording ordinal render_pass command x y z "
             "data"),
    # A draw of this recording runs that shader object, beside the one that it is named after.
    unlogged("draws_with", "recording bound is_object"),
    unlogged("execute", "commands recording ordinal render_pass secondary"),
    unlogged("recording_ended", "recording"),
    # A label of an earlier command buffer ends before this launch.
    unlogged("outer_label_end", "commands recording ordinal"),
    # One for each label that the command buffer begins and does not end, the outermost first.
    unlogged("label_left_open", "commands recording depth"),
    unlogged("launch_time", "launch start duration"),
    unlogged("batch_timed", "first"),
    # Each batch is known by its first launch. The data is a DigestSlot.
    unlogged("digests_awaited", "first"),
    unlogged("digest", "first data"),
    unlogged("digests_sent", "first"),

    unlogged("semaphore", "semaphore is_timeline"),
    # These three are of the queue's next batch.
    unlogged("batch_awaits", "queue semaphore value"),
    unlogged("batch_signals", "queue semaphore value"),
    unlogged("batch_runs", "queue recording"),
    unlogged("batch", "queue count fence submit first frame is_timed banks"),
    # Queue 0 stands for the whole device.
    unlogged("awaiting_fence", "fence timeout"),
    unlogged("awaiting_semaphore", "semaphore value timeout"),
    unlogged("awaiting_idle", "queue"),
    # A wait for any one of several has ended without this one.
    unlogged("fence_given_up", "fence"),
    unlogged("fence_reached", "fence"),
    unlogged("semaphore_reached", "semaphore value"),
    unlogged("idle", "queue"),
    unlogged("device_lost", ""),
)
# fmt: on
