#include "vulkan/commands/render_passes.h"

#include "vulkan/commands/marks.h"
#include "vulkan/core/chain.h"

/* Only a pass with multiview has an entry. */
typedef struct {
    uint64_t handle;
    uint8_t views[]; /* of each subpass */
} Multiview;

static void remember_views(Device *device, VkRenderPass pass, uint32_t count, const uint32_t *masks,
                           size_t stride) {
    Multiview *entry = count && *masks ? malloc(sizeof *entry + count) : NULL;
    if (!entry)
        return;
    entry->handle = HANDLE(pass);
    for (uint32_t index = 0; index < count; index++)
        entry->views[index] =
            __builtin_popcount(*(const uint32_t *)((const char *)masks + index * stride));
    if (!table_add(&device->work.multiviews, entry))
        free(entry);
}

static VkResult create(VkDevice handle, const VkRenderPassCreateInfo *info,
                       const VkAllocationCallbacks *allocator, VkRenderPass *made) {
    Device *device = device_of(handle);
    VkResult result =
        device->dispatch.below_launches.CreateRenderPass(handle, info, allocator, made);
    const VkRenderPassMultiviewCreateInfo *views =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO);
    if (result == VK_SUCCESS && views)
        remember_views(device, *made, views->subpassCount, views->pViewMasks, sizeof(uint32_t));
    return result;
}

static VkResult create2(VkDevice handle, const VkRenderPassCreateInfo2 *info,
                        const VkAllocationCallbacks *allocator, VkRenderPass *made) {
    Device *device = device_of(handle);
    VkResult result =
        device->dispatch.below_launches.CreateRenderPass2(handle, info, allocator, made);
    if (result == VK_SUCCESS)
        remember_views(device, *made, info->subpassCount, &info->pSubpasses->viewMask,
                       sizeof *info->pSubpasses);
    return result;
}

static void destroy(VkDevice handle, VkRenderPass pass, const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    free(table_remove(&device->work.multiviews, HANDLE(pass)));
    device->dispatch.below_launches.DestroyRenderPass(handle, pass, allocator);
}

static void enter_subpass(Recording *recording, VkRenderPass pass, uint32_t subpass) {
    const Multiview *entry = table_find(&recording->device->work.multiviews, HANDLE(pass));
    recording->now.subpass_views = entry ? entry->views + subpass : NULL;
    recording->now.views = entry ? entry->views[subpass] : 0;
}

void render_pass_inherit(Recording *recording, const VkCommandBufferInheritanceInfo *info) {
    const VkCommandBufferInheritanceRenderingInfo *rendering =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_RENDERING_INFO);
    recording->now.in_pass = true;
    if (info->renderPass)
        enter_subpass(recording, info->renderPass, info->subpass);
    else if (rendering)
        recording->now.views = __builtin_popcount(rendering->viewMask);
}

static void open_pass(VkCommandBuffer commands, VkRenderPass pass, const VkRenderingInfo *info) {
    Recording *recording = recording_of(commands);
    if (!recording)
        return;
    Contents *now = &recording->now;
    bool resumes = info && info->flags & VK_RENDERING_RESUMING_BIT;
    if (!resumes)
        mark_launch(recording, 0, now->count | IN_RENDER_PASS);
    now->resumes |= resumes && !now->is_suspended;
    now->pass = now->pass ? now->pass : now->count + 1;
    now->in_pass = true;
    now->is_suspended = false;
    now->is_suspending = info && info->flags & VK_RENDERING_SUSPENDING_BIT;
    if (info)
        now->views = __builtin_popcount(info->viewMask);
    else
        enter_subpass(recording, pass, 0);
}

static void next_subpass(VkCommandBuffer commands) {
    Recording *recording = recording_of(commands);
    if (recording && recording->now.subpass_views)
        recording->now.views = *++recording->now.subpass_views;
}

static void close_pass(VkCommandBuffer commands) {
    Recording *recording = recording_of(commands);
    if (!recording)
        return;
    Contents *now = &recording->now;
    if (settings.numbers)
        now->is_unnumbered |= !LIST_ADD(recording->passes, (PassSpan){now->pass - 1, now->count});
    now->in_pass = false;
    now->is_suspended = now->is_suspending;
    now->pass = now->is_suspended ? now->pass : 0;
    now->subpass_views = NULL;
    now->views = 0;
}

#define NOTED(name, command, parameters, arguments, note)                                          \
    static void name parameters {                                                                  \
        note;                                                                                      \
        dispatch_of(handle)->below_launches.command arguments;                                     \
    }

NOTED(begin_pass, CmdBeginRenderPass,
      (VkCommandBuffer handle, const VkRenderPassBeginInfo *info, VkSubpassContents contents),
      (handle, info, contents), open_pass(handle, info->renderPass, NULL))
NOTED(begin_pass2, CmdBeginRenderPass2,
      (VkCommandBuffer handle, const VkRenderPassBeginInfo *info, const VkSubpassBeginInfo *first),
      (handle, info, first), open_pass(handle, info->renderPass, NULL))
NOTED(begin_rendering, CmdBeginRendering, (VkCommandBuffer handle, const VkRenderingInfo *info),
      (handle, info), open_pass(handle, VK_NULL_HANDLE, info))
NOTED(next, CmdNextSubpass, (VkCommandBuffer handle, VkSubpassContents contents),
      (handle, contents), next_subpass(handle))
NOTED(next2, CmdNextSubpass2,
      (VkCommandBuffer handle, const VkSubpassBeginInfo *begin, const VkSubpassEndInfo *end),
      (handle, begin, end), next_subpass(handle))
NOTED(end_pass, CmdEndRenderPass, (VkCommandBuffer handle), (handle), close_pass(handle))
NOTED(end_pass2, CmdEndRenderPass2, (VkCommandBuffer handle, const VkSubpassEndInfo *info),
      (handle, info), close_pass(handle))
NOTED(end_rendering, CmdEndRendering, (VkCommandBuffer handle), (handle), close_pass(handle))
NOTED(end_rendering2, CmdEndRendering2KHR,
      (VkCommandBuffer handle, const VkRenderingEndInfoKHR *info), (handle, info),
      close_pass(handle))

const Hook render_pass_hooks[] = {
    HOOK(CreateRenderPass, create, &settings.timing),
    HOOK(CreateRenderPass2, create2, &settings.timing),
    HOOK(DestroyRenderPass, destroy, &settings.timing),
    HOOK(CmdNextSubpass, next, &settings.timing),
    HOOK(CmdNextSubpass2, next2, &settings.timing),
    HOOK(CmdBeginRenderPass, begin_pass, &settings.launches),
    HOOK(CmdBeginRenderPass2, begin_pass2, &settings.launches),
    HOOK(CmdBeginRendering, begin_rendering, &settings.launches),
    HOOK(CmdEndRenderPass, end_pass, &settings.launches),
    HOOK(CmdEndRenderPass2, end_pass2, &settings.launches),
    HOOK(CmdEndRendering, end_rendering, &settings.launches),
    HOOK(CmdEndRendering2KHR, end_rendering2, &settings.launches),
    {0},
};
