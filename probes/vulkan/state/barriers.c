/* Forwards barriers, events and the dependencies of render passes, for the check of hazards. */
#include "vulkan/core/chain.h"
#include "vulkan/state/commands.h"

#define SCOPES(barrier)                                                                            \
    (Scopes) {                                                                                     \
        (barrier).srcStageMask, (barrier).srcAccessMask, (barrier).dstStageMask,                   \
            (barrier).dstAccessMask                                                                \
    }
#define OLD_SCOPES(barrier)                                                                        \
    (Scopes) {                                                                                     \
        source, (barrier).srcAccessMask, target, (barrier).dstAccessMask                           \
    }

/* One half of a transfer between queue families ignores the first scope, and one the second. A
 * semaphore orders the two, whatever its stages are. */
static Scopes widened(Scopes scopes, uint32_t source_family, uint32_t target_family) {
    if (source_family != target_family && source_family != VK_QUEUE_FAMILY_IGNORED &&
        target_family != VK_QUEUE_FAMILY_IGNORED) {
        scopes.source_stages |= VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT;
        scopes.target_stages |= VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT;
    }
    return scopes;
}

static void of_memory(CallLog *log, VkCommandBuffer commands, Scopes scopes) {
    call_memory_barrier(log, HANDLE(commands), &scopes, sizeof scopes);
}

#define WIDENED(scopes, barrier)                                                                   \
    widened(scopes, (barrier).srcQueueFamilyIndex, (barrier).dstQueueFamilyIndex)
#define OF_BUFFER(barrier, own_scopes)                                                             \
    {                                                                                              \
        Scopes scopes = WIDENED(own_scopes(barrier), barrier);                                     \
        call_buffer_barrier(log, HANDLE(commands), HANDLE((barrier).buffer), (barrier).offset,     \
                            (barrier).size, &scopes, sizeof scopes);                               \
    }
#define OF_IMAGE(barrier, own_scopes)                                                              \
    {                                                                                              \
        ImageBarrier own = {WIDENED(own_scopes(barrier), barrier),                                 \
                            box_of_range(&(barrier).subresourceRange),                             \
                            (barrier).oldLayout == VK_IMAGE_LAYOUT_UNDEFINED &&                    \
                                (barrier).newLayout != VK_IMAGE_LAYOUT_UNDEFINED};                 \
        call_image_barrier(log, HANDLE(commands), HANDLE((barrier).image), &own, sizeof own);      \
    }

#define OLD_PARAMETERS                                                                             \
    uint32_t memory_count, const VkMemoryBarrier *memory, uint32_t buffer_count,                   \
        const VkBufferMemoryBarrier *buffers, uint32_t image_count,                                \
        const VkImageMemoryBarrier *images
#define OLD_ARGUMENTS memory_count, memory, buffer_count, buffers, image_count, images

static void forward_old(CallLog *log, VkCommandBuffer commands, VkPipelineStageFlags source,
                        VkPipelineStageFlags target, OLD_PARAMETERS) {
    if (!memory_count && !buffer_count && !image_count)
        of_memory(log, commands, (Scopes){source, 0, target, 0});
    EACH(memory_count, of_memory(log, commands, OLD_SCOPES(memory[index])));
    EACH(buffer_count, OF_BUFFER(buffers[index], OLD_SCOPES))
    EACH(image_count, OF_IMAGE(images[index], OLD_SCOPES))
}

static void forward_new(CallLog *log, VkCommandBuffer commands, const VkDependencyInfo *info) {
    EACH(info->memoryBarrierCount, of_memory(log, commands, SCOPES(info->pMemoryBarriers[index])));
    EACH(info->bufferMemoryBarrierCount, OF_BUFFER(info->pBufferMemoryBarriers[index], SCOPES))
    EACH(info->imageMemoryBarrierCount, OF_IMAGE(info->pImageMemoryBarriers[index], SCOPES))
#ifdef VK_KHR_device_address_commands
    const VkMemoryRangeBarriersInfoKHR *ranges =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_MEMORY_RANGE_BARRIERS_INFO_KHR);
    for (uint32_t index = 0; ranges && index < ranges->memoryRangeBarrierCount; index++) {
        const VkMemoryRangeBarrierKHR *each = &ranges->pMemoryRangeBarriers[index];
        Scopes scopes = WIDENED(SCOPES(*each), *each);
        /* With no buffer, the offset is a device address. */
        call_buffer_barrier(log, HANDLE(commands), 0, each->addressRange.address,
                            each->addressRange.size, &scopes, sizeof scopes);
    }
#endif
}

#define SOURCE_STAGES(count, barriers) EACH(count, stages |= (barriers)[index].srcStageMask)

static VkPipelineStageFlags2 source_stages(const VkDependencyInfo *info) {
    VkPipelineStageFlags2 stages = 0;
    SOURCE_STAGES(info->memoryBarrierCount, info->pMemoryBarriers);
    SOURCE_STAGES(info->bufferMemoryBarrierCount, info->pBufferMemoryBarriers);
    SOURCE_STAGES(info->imageMemoryBarrierCount, info->pImageMemoryBarriers);
    /* A structure in the chain may have more barriers. */
    return info->pNext ? VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT : stages;
}

static void forward_wait(CallLog *log, VkCommandBuffer commands, uint32_t count,
                         const VkEvent *events) {
    begin_command(log, commands, RECORDED_WAIT_EVENTS);
    EACH(count, call_after_event(log, HANDLE(commands), HANDLE(events[index])));
}

FORWARDED(barrier, CmdPipelineBarrier,
          (VkCommandBuffer handle, VkPipelineStageFlags source, VkPipelineStageFlags target,
           VkDependencyFlags flags, OLD_PARAMETERS),
          (handle, source, target, flags, OLD_ARGUMENTS),
          begin_command(log, handle, RECORDED_PIPELINE_BARRIER);
          forward_old(log, handle, source, target, OLD_ARGUMENTS))
FORWARDED(barrier2, CmdPipelineBarrier2, (VkCommandBuffer handle, const VkDependencyInfo *info),
          (handle, info), begin_command(log, handle, RECORDED_PIPELINE_BARRIER);
          forward_new(log, handle, info))
FORWARDED(set_event, CmdSetEvent,
          (VkCommandBuffer handle, VkEvent event, VkPipelineStageFlags stages),
          (handle, event, stages), call_set_event(log, HANDLE(handle), HANDLE(event), stages))
FORWARDED(set_event2, CmdSetEvent2,
          (VkCommandBuffer handle, VkEvent event, const VkDependencyInfo *info),
          (handle, event, info),
          call_set_event(log, HANDLE(handle), HANDLE(event), source_stages(info)))
FORWARDED(reset_event, CmdResetEvent,
          (VkCommandBuffer handle, VkEvent event, VkPipelineStageFlags stages),
          (handle, event, stages), call_reset_event(log, HANDLE(handle), HANDLE(event)))
FORWARDED(reset_event2, CmdResetEvent2,
          (VkCommandBuffer handle, VkEvent event, VkPipelineStageFlags2 stages),
          (handle, event, stages), call_reset_event(log, HANDLE(handle), HANDLE(event)))
FORWARDED(wait_events, CmdWaitEvents,
          (VkCommandBuffer handle, uint32_t count, const VkEvent *events,
           VkPipelineStageFlags source, VkPipelineStageFlags target, OLD_PARAMETERS),
          (handle, count, events, source, target, OLD_ARGUMENTS),
          forward_wait(log, handle, count, events);
          forward_old(log, handle, source, target, OLD_ARGUMENTS))
FORWARDED(wait_events2, CmdWaitEvents2,
          (VkCommandBuffer handle, uint32_t count, const VkEvent *events,
           const VkDependencyInfo *infos),
          (handle, count, events, infos),
          EACH(count, (forward_wait(log, handle, 1, &events[index]),
                       forward_new(log, handle, &infos[index]))))

static void of_subpasses(CallLog *log, VkRenderPass pass, uint32_t source, uint32_t target,
                         Scopes scopes) {
    call_subpass_dependency(log, HANDLE(pass), source, target, &scopes, sizeof scopes);
}

static void forward_dependency2(CallLog *log, VkRenderPass pass, const VkSubpassDependency2 *each) {
    const VkMemoryBarrier2 *newer = chain_find(each->pNext, VK_STRUCTURE_TYPE_MEMORY_BARRIER_2);
    of_subpasses(log, pass, each->srcSubpass, each->dstSubpass,
                 newer ? SCOPES(*newer) : SCOPES(*each));
}

CREATE(create_pass, CreateRenderPass, VkRenderPassCreateInfo, VkRenderPass,
       EACH(info->dependencyCount, of_subpasses(log, *made, info->pDependencies[index].srcSubpass,
                                                info->pDependencies[index].dstSubpass,
                                                SCOPES(info->pDependencies[index]))))
CREATE(create_pass2, CreateRenderPass2, VkRenderPassCreateInfo2, VkRenderPass,
       EACH(info->dependencyCount, forward_dependency2(log, *made, &info->pDependencies[index])))
DESTROY(destroy_pass, DestroyRenderPass, VkRenderPass, VK_OBJECT_TYPE_RENDER_PASS)

FORWARDED(begin_pass, CmdBeginRenderPass,
          (VkCommandBuffer handle, const VkRenderPassBeginInfo *info, VkSubpassContents contents),
          (handle, info, contents), call_begin_pass(log, HANDLE(handle), HANDLE(info->renderPass)))
FORWARDED(begin_pass2, CmdBeginRenderPass2,
          (VkCommandBuffer handle, const VkRenderPassBeginInfo *info,
           const VkSubpassBeginInfo *first),
          (handle, info, first), call_begin_pass(log, HANDLE(handle), HANDLE(info->renderPass)))
FORWARDED(next_subpass, CmdNextSubpass, (VkCommandBuffer handle, VkSubpassContents contents),
          (handle, contents), call_next_subpass(log, HANDLE(handle)))
FORWARDED(next_subpass2, CmdNextSubpass2,
          (VkCommandBuffer handle, const VkSubpassBeginInfo *begin, const VkSubpassEndInfo *end),
          (handle, begin, end), call_next_subpass(log, HANDLE(handle)))
FORWARDED(end_pass, CmdEndRenderPass, (VkCommandBuffer handle), (handle),
          call_end_pass(log, HANDLE(handle)))
FORWARDED(end_pass2, CmdEndRenderPass2, (VkCommandBuffer handle, const VkSubpassEndInfo *info),
          (handle, info), call_end_pass(log, HANDLE(handle)))

const Hook barrier_hooks[] = {
    HOOK(CmdPipelineBarrier, barrier, FOR_HAZARDS),
    HOOK(CmdPipelineBarrier2, barrier2, FOR_HAZARDS),
    HOOK(CmdSetEvent, set_event, FOR_HAZARDS),
    HOOK(CmdSetEvent2, set_event2, FOR_HAZARDS),
    HOOK(CmdResetEvent, reset_event, FOR_HAZARDS),
    HOOK(CmdResetEvent2, reset_event2, FOR_HAZARDS),
    HOOK(CmdWaitEvents, wait_events, FOR_HAZARDS),
    HOOK(CmdWaitEvents2, wait_events2, FOR_HAZARDS),
    HOOK(CreateRenderPass, create_pass, FOR_HAZARDS),
    HOOK(CreateRenderPass2, create_pass2, FOR_HAZARDS),
    HOOK(DestroyRenderPass, destroy_pass, FOR_HAZARDS),
    HOOK(CmdBeginRenderPass, begin_pass, FOR_HAZARDS),
    HOOK(CmdBeginRenderPass2, begin_pass2, FOR_HAZARDS),
    HOOK(CmdNextSubpass, next_subpass, FOR_HAZARDS),
    HOOK(CmdNextSubpass2, next_subpass2, FOR_HAZARDS),
    HOOK(CmdEndRenderPass, end_pass, FOR_HAZARDS),
    HOOK(CmdEndRenderPass2, end_pass2, FOR_HAZARDS),
    {0},
};
