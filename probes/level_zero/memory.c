/* Allocations, images, and the physical memory behind reserved ranges. */
#include "common/stack.h"
#include "level_zero/calls.h"
#include "level_zero/devices.h"
#include "level_zero/frees.h"

typedef struct {
    MemoryKind kind;
    bool is_local;
    Handle device;
    size_t size;
    void **address;
    const BaseDesc *description;
} Request;

/* Whether it lies in memory that exists already. */
static bool is_import(const BaseDesc *description) {
    return chain_has(description, STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD) ||
           chain_has(description, STRUCTURE_TYPE_PITCHED_IMAGE_EXP_DESC) ||
           chain_has(description, STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC);
}

/* Any other failure is a mistake in the call, which no limit explains. */
static bool lacks_room(Result result, size_t size) {
    return size &&
           (result == RESULT_ERROR_OUT_OF_DEVICE_MEMORY ||
            result == RESULT_ERROR_OUT_OF_HOST_MEMORY || result == RESULT_ERROR_UNSUPPORTED_SIZE);
}

static void report(const Call *call, Request request) {
    uint64_t duration = call_duration(call);
    if (call->result && !lacks_room(call->result, request.size))
        return;
    uint32_t device = device_key(request.device);
    if (!call->result)
        frees_note_reuse(ADDRESS(*request.address),
                         request.kind == MEMORY_PHYSICAL || request.kind == MEMORY_IMAGE);
    Stack stack;
    stack_capture(&stack, emit_library);
    if (call->result)
        emit_allocate_failed(device, request.kind, request.is_local, request.size, call->result,
                             stack.frames, stack.size);
    else if (is_import(request.description))
        emit_import(device, request.kind, ADDRESS(*request.address), request.size, stack.frames,
                    stack.size);
    else
        emit_allocate(device, request.kind, request.is_local, ADDRESS(*request.address),
                      request.size, duration, stack.frames, stack.size);
}

static void device_allocated(Call *call) {
    report(call, (Request){MEMORY_DEVICE, true, HANDLE(call, 4), ARGUMENT(size_t, call, 2),
                           ARGUMENT(void **, call, 5), ARGUMENT(BaseDesc *, call, 1)});
}

static void host_allocated(Call *call) {
    report(call, (Request){MEMORY_HOST, false, NULL, ARGUMENT(size_t, call, 2),
                           ARGUMENT(void **, call, 4), ARGUMENT(BaseDesc *, call, 1)});
}

static void shared_allocated(Call *call) {
    Handle device = HANDLE(call, 5);
    report(call, (Request){MEMORY_SHARED, device != NULL, device, ARGUMENT(size_t, call, 3),
                           ARGUMENT(void **, call, 6), ARGUMENT(BaseDesc *, call, 1)});
}

static void physical_allocated(Call *call) {
    const PhysicalMemDesc *description = ARGUMENT(PhysicalMemDesc *, call, 2);
    if (!description)
        return;
    bool is_local = !(description->flags & PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST);
    report(call, (Request){MEMORY_PHYSICAL, is_local, HANDLE(call, 1), description->size,
                           ARGUMENT(void **, call, 3), description->pNext});
}

/* The API does not tell what the driver adds for tiling, so this is the size of the texels. */
static size_t image_size(const ImageDesc *image) {
    static const uint8_t texel_bits[] = TEXEL_BITS;
    uint32_t type = image->type, layout = image->format.layout;
    uint64_t texels = image->width;
    if (type == IMAGE_TYPE_BUFFER)
        return image->width;
    if (type == IMAGE_TYPE_2D || type == IMAGE_TYPE_2DARRAY || type == IMAGE_TYPE_3D)
        texels *= image->height;
    if (type == IMAGE_TYPE_3D)
        texels *= image->depth;
    if (type == IMAGE_TYPE_1DARRAY || type == IMAGE_TYPE_2DARRAY)
        texels *= image->arraylevels;
    return texels * (layout < sizeof texel_bits ? texel_bits[layout] : 8) / 8;
}

static void image_allocated(Call *call) {
    const ImageDesc *image = ARGUMENT(ImageDesc *, call, 2);
    if (image)
        report(call, (Request){MEMORY_IMAGE, true, HANDLE(call, 1), image_size(image),
                               ARGUMENT(void **, call, 3), image->pNext});
}

static void freeing(Call *call) {
    free_begin(ADDRESS(ARGUMENT(void *, call, call->hook->kind)), false);
}

static void destroying(Call *call) {
    free_begin(ADDRESS(HANDLE(call, call->hook->kind)), true);
}

static void freed(Call *call) {
    free_end(call->result == RESULT_SUCCESS);
}

static void reserved(Call *call) {
    emit_reserve(0, ADDRESS(*ARGUMENT(void **, call, 3)), ARGUMENT(size_t, call, 2));
}

static void mapped(Call *call) {
    emit_map(0, ADDRESS(ARGUMENT(void *, call, 1)), ARGUMENT(size_t, call, 2),
             ADDRESS(HANDLE(call, 3)), ARGUMENT(size_t, call, 4));
}

static void released(Call *call) {
    emit_release(0, ADDRESS(ARGUMENT(void *, call, 1)), ARGUMENT(size_t, call, 2), call->name);
}

/* These are no allocations: ranges may overlap, and any address in one releases it. */
static void pinned(Call *call) {
    emit_pin(0, ADDRESS(ARGUMENT(void *, call, 1)), ARGUMENT(size_t, call, 2));
}

static void unpinned(Call *call) {
    emit_unpin(0, ADDRESS(ARGUMENT(void *, call, 1)));
}

const Hook memory_hooks[] = {
    {"zeMemAllocDevice", .after = device_allocated},
    {"zeMemAllocHost", .after = host_allocated},
    {"zeMemAllocShared", .after = shared_allocated},
    {"zePhysicalMemCreate", .after = physical_allocated},
    {"zeImageCreate", .after = image_allocated},
    /* The kind is the argument that is the address or the handle. */
    {"zeMemFree", freeing, freed, .kind = 1},
    {"zeMemFreeExt", freeing, freed, .kind = 2},
    {"zePhysicalMemDestroy", destroying, freed, .kind = 1},
    {"zeImageDestroy", destroying, freed, .kind = 0},
    {"zeVirtualMemReserve", .succeeded = reserved},
    {"zeVirtualMemMap", .succeeded = mapped},
    {"zeVirtualMemUnmap", .succeeded = released},
    {"zeVirtualMemFree", .succeeded = released},
    {"zexDriverImportExternalPointer", .succeeded = pinned, .is_extension = true},
    {"zexDriverReleaseImportedPointer", .succeeded = unpinned, .is_extension = true},
    {0},
};
