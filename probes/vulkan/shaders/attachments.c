#include "vulkan/shaders/attachments.h"

#include <stdlib.h>
#include <string.h>

#include "vulkan/core/chain.h"

/* Four bits for each colour attachment, as in VkColorComponentFlags. */
typedef uint32_t Components;
#define AT(location, flags) ((Components)(flags) << 4 * (location))

typedef struct {
    uint64_t handle;
    Components subpasses[];
} RenderPass;

static Components components_of(uint32_t location, VkFormat format) {
    return location < MOST_ATTACHMENTS ? AT(location, format_components(format)) : 0;
}

/* The two versions of the command have structures of the same shape. */
#define NOTE_RENDER_PASS(name, command, Info)                                                      \
    static VkResult name(VkDevice handle, const Info *info,                                        \
                         const VkAllocationCallbacks *allocator, VkRenderPass *made) {             \
        Device *device = device_of(handle);                                                        \
        VkResult result = device->dispatch.driver.command(handle, info, allocator, made);          \
        size_t size = sizeof(RenderPass) + info->subpassCount * sizeof(Components);                \
        RenderPass *pass = result == VK_SUCCESS ? calloc(1, size) : NULL;                          \
        if (!pass)                                                                                 \
            return result;                                                                         \
        pass->handle = HANDLE(*made);                                                              \
        for (uint32_t subpass = 0; subpass < info->subpassCount; subpass++)                        \
            for (uint32_t at = 0; at < info->pSubpasses[subpass].colorAttachmentCount; at++) {     \
                uint32_t index = info->pSubpasses[subpass].pColorAttachments[at].attachment;       \
                if (index != VK_ATTACHMENT_UNUSED)                                                 \
                    pass->subpasses[subpass] |=                                                    \
                        components_of(at, info->pAttachments[index].format);                       \
            }                                                                                      \
        if (!table_add(&device->checking.render_passes, pass))                                     \
            free(pass);                                                                            \
        return result;                                                                             \
    }

NOTE_RENDER_PASS(create, CreateRenderPass, VkRenderPassCreateInfo)
NOTE_RENDER_PASS(create2, CreateRenderPass2, VkRenderPassCreateInfo2)

static void destroy(VkDevice handle, VkRenderPass pass, const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    free(table_remove(&device->checking.render_passes, HANDLE(pass)));
    device->dispatch.driver.DestroyRenderPass(handle, pass, allocator);
}

static bool find_attached(Device *device, const VkGraphicsPipelineCreateInfo *info,
                          Components *attached) {
    if (info->renderPass) {
        const RenderPass *pass =
            table_find(&device->checking.render_passes, HANDLE(info->renderPass));
        *attached = pass ? pass->subpasses[info->subpass] : 0;
        return pass;
    }
    const VkPipelineRenderingCreateInfo *rendering =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO);
    *attached = 0;
    for (uint32_t at = 0; rendering && at < rendering->colorAttachmentCount; at++)
        *attached |= components_of(at, rendering->pColorAttachmentFormats[at]);
    return !chain_find(info->pNext, VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_LOCATION_INFO);
}

static bool has_dynamic_outputs(const VkPipelineDynamicStateCreateInfo *dynamic) {
    for (uint32_t index = 0; dynamic && index < dynamic->dynamicStateCount; index++)
        switch (dynamic->pDynamicStates[index]) {
        case VK_DYNAMIC_STATE_COLOR_WRITE_MASK_EXT:
        case VK_DYNAMIC_STATE_COLOR_WRITE_ENABLE_EXT:
        case VK_DYNAMIC_STATE_COLOR_BLEND_ENABLE_EXT:
        case VK_DYNAMIC_STATE_COLOR_BLEND_EQUATION_EXT:
        case VK_DYNAMIC_STATE_COLOR_BLEND_ADVANCED_EXT:
        case VK_DYNAMIC_STATE_ALPHA_TO_COVERAGE_ENABLE_EXT:
            return true;
        default:
            break;
        }
    return false;
}

/* Only then are the pipeline's states sure to be valid, and to be all that there is. */
static bool has_own_outputs(const VkGraphicsPipelineCreateInfo *info) {
    const VkPipelineLibraryCreateInfoKHR *libraries =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_LIBRARY_CREATE_INFO_KHR);
    if (chain_find(info->pNext, VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT) ||
        (libraries && libraries->libraryCount) || has_dynamic_outputs(info->pDynamicState))
        return false;
    return info->pRasterizationState && !info->pRasterizationState->rasterizerDiscardEnable &&
           info->pMultisampleState;
}

static bool is_of_source_alpha(VkBlendFactor factor) {
    return factor == VK_BLEND_FACTOR_SRC_ALPHA || factor == VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA ||
           factor == VK_BLEND_FACTOR_SRC_ALPHA_SATURATE;
}

static bool blends_by_alpha(const VkPipelineColorBlendAttachmentState *blend) {
    bool is_advanced = blend->colorBlendOp > VK_BLEND_OP_MAX;
    return blend->blendEnable && (is_advanced || is_of_source_alpha(blend->srcColorBlendFactor) ||
                                  is_of_source_alpha(blend->dstColorBlendFactor));
}

static Components used_components(const VkGraphicsPipelineCreateInfo *info, Components attached) {
    Components used = info->pMultisampleState->alphaToCoverageEnable ? VK_COLOR_COMPONENT_A_BIT : 0;
    /* With no attachment, the pointer may be garbage. */
    const VkPipelineColorBlendStateCreateInfo *state = attached ? info->pColorBlendState : NULL;
    for (uint32_t at = 0; state && at < state->attachmentCount && at < MOST_ATTACHMENTS; at++) {
        Components written = attached & AT(at, state->pAttachments[at].colorWriteMask);
        used |= written;
        if (written && blends_by_alpha(&state->pAttachments[at]))
            used |= AT(at, VK_COLOR_COMPONENT_A_BIT);
    }
    return used;
}

void attachments_specialise(Device *device, Arena *arena, const VkGraphicsPipelineCreateInfo *info,
                            VkPipelineShaderStageCreateInfo *fragment) {
    Components attached;
    if (!settings.instrument_every_shader || !has_own_outputs(info) ||
        !find_attached(device, info, &attached))
        return;
    Components used = used_components(info, attached);
    const Components values[] = {used, ~used};
    const VkSpecializationInfo given =
        fragment->pSpecializationInfo ? *fragment->pSpecializationInfo : (VkSpecializationInfo){0};
    uint32_t count = given.mapEntryCount;
    size_t start = (given.dataSize + sizeof used - 1) / sizeof used * sizeof used;
    VkSpecializationInfo *own = arena_allocate(arena, sizeof *own);
    VkSpecializationMapEntry *entries = arena_allocate(arena, (count + 2) * sizeof *entries);
    char *data = arena_allocate(arena, start + sizeof values);
    if (!own || !entries || !data)
        return;
    for (uint32_t index = 0; index < count; index++)
        entries[index] = given.pMapEntries[index];
    entries[count] = (VkSpecializationMapEntry){USED_OUTPUTS_ID, start, sizeof used};
    entries[count + 1] =
        (VkSpecializationMapEntry){UNUSED_OUTPUTS_ID, start + sizeof used, sizeof used};
    if (given.dataSize)
        memcpy(data, given.pData, given.dataSize);
    memcpy(data + start, values, sizeof values);
    *own = (VkSpecializationInfo){count + 2, entries, start + sizeof values, data};
    fragment->pSpecializationInfo = own;
}

const Hook attachment_hooks[] = {
    HOOK(CreateRenderPass, create, &settings.instrument_every_shader),
    HOOK(CreateRenderPass2, create2, &settings.instrument_every_shader),
    HOOK(DestroyRenderPass, destroy, &settings.instrument_every_shader),
    {0},
};
