/* More verbs for descriptors.c: transfers, and what orders commands. Masks are numbers.
 *
 *   transfer FROM TO [SIZE]       each is BUFFER[+OFFSET], or IMAGE with [x= y= width= height=]
 *   clear BUFFER[+OFFSET][:SIZE]  clear IMAGE        indirect BUFFER[+OFFSET]    is a dispatch
 *   barrier FROM_STAGES FROM_ACCESS TO_STAGES TO_ACCESS [on=BUFFER[+OFFSET][:SIZE]|IMAGE]
 *       [two=1]    [event=EVENT] waits for that      [discard=1] is from the undefined layout
 *   event NAME    setevent EVENT STAGES [reset=1]    fence NAME    semaphore NAME [timeline=1]
 *   queue FAMILY                  later command buffers are for that family's queue
 *   send [wait=SEMAPHORE[:VALUE] stages=MASK] [signal=SEMAPHORE[:VALUE]] [fence=FENCE]
 *       submits the open command buffer, and does not wait. [after=MASK] takes vkQueueSubmit2
 *   await [FENCE|SEMAPHORE:VALUE]     by default, for the device     raise SEMAPHORE:VALUE */
#pragma once

static VkDeviceSize offset_in(const char *word) {
    return after(word, '+', 0);
}

static void do_transfer(void) {
    const Object *from = argument(1), *to = argument(2);
    bool is_upload = to->kind == KIND(IMAGE);
    VkBufferCopy bytes = {offset_in(line->words[1]), offset_in(line->words[2]),
                          parse(line->words[3], from->size)};
    VkBufferImageCopy texels = {
        is_upload ? bytes.srcOffset : bytes.dstOffset,
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
        .imageOffset = {value_of("x", 0), value_of("y", 0), 0},
        .imageExtent = {value_of("width", SIDE), value_of("height", SIDE), 1}};
    VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
    if (is_upload)
        vkCmdCopyBufferToImage(commands(), from->handle, to->handle, layout, 1, &texels);
    else if (from->kind == KIND(IMAGE))
        vkCmdCopyImageToBuffer(commands(), from->handle, layout, to->handle, 1, &texels);
    else
        vkCmdCopyBuffer(commands(), from->handle, to->handle, 1, &bytes);
}

static void do_clear(void) {
    const Object *target = argument(1);
    const char *word = line->words[1];
    if (target->kind == KIND(IMAGE))
        vkCmdClearColorImage(commands(), target->handle, VK_IMAGE_LAYOUT_GENERAL,
                             &(VkClearColorValue){.uint32 = {1}}, 1, &whole_image);
    else
        vkCmdFillBuffer(commands(), target->handle, offset_in(word),
                        after(word, ':', VK_WHOLE_SIZE), 1);
}

static void do_indirect(void) {
    vkCmdDispatchIndirect(commands(), argument(1)->handle, offset_in(line->words[1]));
}

static void record_barrier2(VkMemoryBarrier2 masks, const Object *on, const char *word) {
    VkBufferMemoryBarrier2 buffer = {TYPE(BUFFER_MEMORY_BARRIER_2),
                                     NULL,
                                     masks.srcStageMask,
                                     masks.srcAccessMask,
                                     masks.dstStageMask,
                                     masks.dstAccessMask,
                                     .buffer = on->handle,
                                     .offset = offset_in(word),
                                     .size = after(word, ':', VK_WHOLE_SIZE)};
    VkDependencyInfo info = {TYPE(DEPENDENCY_INFO), .memoryBarrierCount = !on->handle,
                             .pMemoryBarriers = &masks, .bufferMemoryBarrierCount = !!on->handle,
                             .pBufferMemoryBarriers = &buffer};
    VK(CmdPipelineBarrier2)(commands(), &info);
}

static void do_barrier(void) {
    char *const *words = line->words;
    VkMemoryBarrier2 masks = {TYPE(MEMORY_BARRIER_2), NULL,
                              parse(words[1], 0),     parse(words[2], 0),
                              parse(words[3], 0),     parse(words[4], 0)};
    const char *word = text_of("on", "null");
    const Object *on = find(word), *event = find(text_of("event", "null"));
    if (value_of("two", 0))
        return record_barrier2(masks, on, word);
    VkMemoryBarrier memory = {TYPE(MEMORY_BARRIER), NULL, masks.srcAccessMask, masks.dstAccessMask};
    VkBufferMemoryBarrier buffer = {TYPE(BUFFER_MEMORY_BARRIER),
                                    NULL,
                                    masks.srcAccessMask,
                                    masks.dstAccessMask,
                                    .buffer = on->handle,
                                    .offset = offset_in(word),
                                    .size = after(word, ':', VK_WHOLE_SIZE)};
    VkImageMemoryBarrier image = {TYPE(IMAGE_MEMORY_BARRIER), NULL,
                                  masks.srcAccessMask,        masks.dstAccessMask,
                                  !value_of("discard", 0),    VK_IMAGE_LAYOUT_GENERAL,
                                  .image = on->handle,        .subresourceRange = whole_image};
    bool is_buffer = on->kind == KIND(BUFFER), is_image = on->kind == KIND(IMAGE);
    if (event->handle)
        vkCmdWaitEvents(commands(), 1, (VkEvent *)&event->handle, masks.srcStageMask,
                        masks.dstStageMask, !on->handle, &memory, is_buffer, &buffer, is_image,
                        &image);
    else
        vkCmdPipelineBarrier(commands(), masks.srcStageMask, masks.dstStageMask, 0, !on->handle,
                             &memory, is_buffer, &buffer, is_image, &image);
}

static void do_event(void) {
    VkEventCreateInfo info = {.sType = TYPE(EVENT_CREATE_INFO)};
    Object *made = declare(line->words[1], KIND(EVENT));
    CHECK(vkCreateEvent(gpu->device, &info, NULL, (VkEvent *)&made->handle));
}

static void do_setevent(void) {
    (value_of("reset", 0) ? vkCmdResetEvent : vkCmdSetEvent)(commands(), argument(1)->handle,
                                                             parse(line->words[2], 0));
}

static void do_fence(void) {
    VkFenceCreateInfo info = {.sType = TYPE(FENCE_CREATE_INFO)};
    Object *made = declare(line->words[1], KIND(FENCE));
    CHECK(vkCreateFence(gpu->device, &info, NULL, (VkFence *)&made->handle));
}

static void do_semaphore(void) {
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO),
                                      .semaphoreType = value_of("timeline", 0)};
    VkSemaphoreCreateInfo info = {TYPE(SEMAPHORE_CREATE_INFO), .pNext = &type};
    Object *made = declare(line->words[1], KIND(SEMAPHORE));
    CHECK(vkCreateSemaphore(gpu->device, &info, NULL, (VkSemaphore *)&made->handle));
}

static void do_queue(void) {
    gpu->family = parse(line->words[1], 0);
    vkGetDeviceQueue(gpu->device, gpu->family, 0, &gpu->queue);
}

static VkSemaphoreSubmitInfo semaphore_of(const char *key, const char *stages) {
    const char *word = text_of(key, "null");
    return (VkSemaphoreSubmitInfo){
        TYPE(SEMAPHORE_SUBMIT_INFO), .semaphore = find(word)->handle, .value = after(word, ':', 0),
        .stageMask = value_of(stages, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT)};
}

static void do_send(void) {
    VkCommandBufferSubmitInfo own = {TYPE(COMMAND_BUFFER_SUBMIT_INFO), .commandBuffer = commands()};
    do_end();
    unnamed_commands = NULL;
    VkSemaphoreSubmitInfo wait = semaphore_of("wait", "stages"),
                          signal = semaphore_of("signal", "after");
    uint32_t waits = !!wait.semaphore, signals = !!signal.semaphore;
    VkFence fence = find(text_of("fence", "null"))->handle;
    VkSubmitInfo2 newer = {TYPE(SUBMIT_INFO_2), NULL, 0, waits, &wait, 1, &own, signals, &signal};
    VkTimelineSemaphoreSubmitInfo values = {
        TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, waits, &wait.value, signals, &signal.value};
    VkPipelineStageFlags stages = wait.stageMask;
    VkSubmitInfo older = {TYPE(SUBMIT_INFO),  &values, waits,
                          &wait.semaphore,    &stages, 1,
                          &own.commandBuffer, signals, &signal.semaphore};
    if (text_of("after", NULL))
        CHECK(VK(QueueSubmit2)(gpu->queue, 1, &newer, fence));
    else
        CHECK(vkQueueSubmit(gpu->queue, 1, &older, fence));
}

static void do_await(void) {
    const Object *awaited = line->count > 1 ? argument(1) : NULL;
    if (!awaited)
        return CHECK(vkDeviceWaitIdle(gpu->device));
    if (awaited->kind == KIND(FENCE))
        return CHECK(
            vkWaitForFences(gpu->device, 1, (VkFence *)&awaited->handle, true, UINT64_MAX));
    VkSemaphoreWaitInfo info = {TYPE(SEMAPHORE_WAIT_INFO), .semaphoreCount = 1,
                                .pSemaphores = (VkSemaphore *)&awaited->handle,
                                .pValues = &(uint64_t){after(line->words[1], ':', 0)}};
    CHECK(vkWaitSemaphores(gpu->device, &info, UINT64_MAX));
}

static void do_raise(void) {
    VkSemaphoreSignalInfo info = {TYPE(SEMAPHORE_SIGNAL_INFO), .semaphore = argument(1)->handle,
                                  .value = after(line->words[1], ':', 0)};
    CHECK(vkSignalSemaphore(gpu->device, &info));
}

#define ORDERING_VERBS                                                                             \
    VERB(transfer), VERB(clear), VERB(indirect), VERB(barrier), VERB(event), VERB(setevent),       \
        VERB(fence), VERB(semaphore), VERB(queue), VERB(send), VERB(await), VERB(raise)
