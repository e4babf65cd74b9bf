/* Runs the script in the file script=, which binds descriptors in any way. A line is a verb, its
 * words, and then its options. What a line makes has the NAME as its debug name too.
 *
 *   block NAME SIZE [import=1]            buffer NAME SIZE [in=BLOCK at=OFFSET] [fill=WORD|index]
 *       [usage=MASK]  [local=1] is in the device's own memory, which is neither mapped nor filled
 *   image NAME [width= height= fill=WORD format=r32ui|rgba8]      sampler NAME [linear=1 mode=N]
 *   view NAME IMAGE                       view NAME BUFFER [offset= range=]     of r32ui texels
 *   fill BUFFER WORD... [at=BYTE]         print BUFFER [COUNT] [at=BYTE]        destroy NAME...
 *
 *   setlayout NAME BINDING:TYPE[:COUNT[:FLAGS]]... [push=1] [sampler=IMMUTABLE]
 *       TYPE is in `types` below. FLAGS: u update after bind, p partially bound, v variable count
 *   layout NAME SETLAYOUT... [constants=BYTES] [independent=1]    the default is 128 bytes
 *   pipeline NAME LAYOUT COMPUTE.spv [supply=object] [subgroup=SIZE] [constant=WORD]   of id 0
 *   pipeline NAME LAYOUT VERTEX.spv FRAGMENT.spv [supply=library] [target=1]
 *   set NAME SETLAYOUT [count=VARIABLE]   each has a pool of its own          reset SET   its pool
 *   write SET BINDING[:ELEMENT] DESCRIPTOR... [times=COPIES] [template=1] [type=OF_A_MUTABLE]
 *       A DESCRIPTOR is BUFFER[+OFFSET][:RANGE], VIEW[/SAMPLER], SAMPLER, null, or an inline WORD
 *   copy SET BINDING[:ELEMENT] TO_SET BINDING[:ELEMENT] [COUNT]
 *
 * These record, and begin a command buffer if none is open. Binds go to the bind point of the
 * pipeline last used, or to point=compute|graphics. two=1 takes the command whose name ends in 2.
 *
 *   use PIPELINE                          bind LAYOUT FIRST SET... [offsets=A,B] [two=1]
 *   push LAYOUT SET_NUMBER BINDING[:ELEMENT] DESCRIPTOR... [template=1] [two=1]
 *   constants LAYOUT WORD... [at=BYTE] [two=1]
 *       A WORD is a number, 1.5, i (the turn of the loop), or &BUFFER[+OFFSET], which is two words
 *   dispatch [X [Y [Z]]]                  a barrier follows, unless barrier=0
 *   pass [VIEW] [secondary=1]   draw [VERTICES]   endpass         4x4; VIEW is an rgba8 target
 *   begin NAME [secondary=1 [pass=1]] [flags=USAGE]   end   execute NAME...     these may nest
 *   submit [NAME...]                      the open command buffer by default; then it waits
 *   submit ... hold=1   release           submits behind a timeline semaphore; signals it and waits
 *
 *   repeat N ... done     thread ... done     join     fork ... done     device   goes on with
 * another clock LABEL           prints the seconds since the last such line
 *
 * ordering_verbs.h and texture_verbs.h have more. A library of it has `run_script`, which keeps its
 * objects from one call to the next. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define MOST 64
#define MOST_OBJECTS 4096
#define MOST_IMPORTED 4096
#define SIDE 4
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define KIND(name) VK_OBJECT_TYPE_##name
#define DESCRIPTOR(name) VK_DESCRIPTOR_TYPE_##name
#define PART(name) VK_GRAPHICS_PIPELINE_LIBRARY_##name##_BIT_EXT

typedef struct {
    char *words[MOST], *options[MOST];
    uint32_t count;
} Line;

typedef struct Object {
    char name[MOST];
    VkObjectType kind;
    VkDevice device;
    void *handle;
    VkDeviceMemory own_memory;
    char *data;
    VkDeviceSize size;
    VkDeviceAddress address;
    VkFormat format;
    /* Of a texture. Other images have the general layout. */
    VkImageAspectFlags aspect;
    VkImageLayout layout;
    VkPipelineBindPoint point;
    VkPipeline libraries[4];
    VkDescriptorPool descriptor_pool;
    VkCommandPool command_pool;
    /* Of a set layout and of its sets. */
    VkDescriptorSetLayoutBinding *bindings;
    uint32_t count;
    bool updates_after_bind;
    /* Of a pipeline layout. */
    struct Object *sets[8];
} Object;

typedef union {
    VkDescriptorBufferInfo buffer;
    VkDescriptorImageInfo image;
    VkBufferView texels;
} Descriptor;

static const struct {
    const char *name;
    VkDescriptorType type;
} types[] = {{"storage", DESCRIPTOR(STORAGE_BUFFER)},
             {"uniform", DESCRIPTOR(UNIFORM_BUFFER)},
             {"storage_dynamic", DESCRIPTOR(STORAGE_BUFFER_DYNAMIC)},
             {"uniform_dynamic", DESCRIPTOR(UNIFORM_BUFFER_DYNAMIC)},
             {"storage_texel", DESCRIPTOR(STORAGE_TEXEL_BUFFER)},
             {"uniform_texel", DESCRIPTOR(UNIFORM_TEXEL_BUFFER)},
             {"image", DESCRIPTOR(STORAGE_IMAGE)},
             {"sampled", DESCRIPTOR(SAMPLED_IMAGE)},
             {"combined", DESCRIPTOR(COMBINED_IMAGE_SAMPLER)},
             {"sampler", DESCRIPTOR(SAMPLER)},
             {"inline", DESCRIPTOR(INLINE_UNIFORM_BLOCK)},
             {"mutable", DESCRIPTOR(MUTABLE_EXT)}};
static const VkDescriptorType mutable_types[] = {DESCRIPTOR(STORAGE_BUFFER),
                                                 DESCRIPTOR(STORAGE_IMAGE)};
static const VkImageSubresourceRange whole_image = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
static const VkFormat target_format = VK_FORMAT_R8G8B8A8_UNORM;
static const VkRect2D area = {{0, 0}, {SIDE, SIDE}};

static Object objects[MOST_OBJECTS];
static _Atomic size_t object_count;
static pthread_mutex_t naming = PTHREAD_MUTEX_INITIALIZER, queueing = PTHREAD_MUTEX_INITIALIZER;
static Gpu gpus[4], *gpu;
static pthread_t threads[MOST];
static size_t thread_count;

static _Thread_local const Line *line;
static _Thread_local long turn;
static _Thread_local Object *open_commands[4], *unnamed_commands;
static _Thread_local int open_count;
static _Thread_local VkPipelineBindPoint used_point = VK_PIPELINE_BIND_POINT_COMPUTE;

/* Reading a line. */

static _Noreturn void fail(const char *what, const char *word) {
    fprintf(stderr, "script: %s: %s %s\n", line->words[0], what, word);
    _Exit(2);
}

static const char *text_of(const char *key, const char *fallback) {
    size_t length = strlen(key);
    for (char *const *each = line->options; *each; each++)
        if (!strncmp(*each, key, length) && (*each)[length] == '=')
            return *each + length + 1;
    return fallback;
}

static long parse(const char *text, long fallback) {
    return !text ? fallback : !strcmp(text, "i") ? turn : strtol(text, NULL, 0);
}

static long value_of(const char *key, long fallback) {
    return parse(text_of(key, NULL), fallback);
}

/* The number after `mark` in a word such as name+256:64. */
static long after(const char *word, char mark, long fallback) {
    const char *found = strchr(word, mark);
    return parse(found ? found + 1 : NULL, fallback);
}

static Object *look_up(const char *word) {
    size_t length = strcspn(word, "+:/");
    for (size_t index = 0; index < object_count; index++)
        if (!strncmp(objects[index].name, word, length) && !objects[index].name[length])
            return &objects[index];
    return NULL;
}

static Object *find(const char *word) {
    static Object null;
    Object *found = strcmp(word, "null") ? look_up(word) : &null;
    if (!found)
        fail("nothing is called", word);
    return found;
}

static Object *argument(uint32_t index) {
    if (index >= line->count)
        fail("too few", "words");
    return find(line->words[index]);
}

static Object *declare(const char *name, VkObjectType kind) {
    pthread_mutex_lock(&naming);
    Object *made = look_up(name), fresh = {.kind = kind, .device = gpu->device};
    snprintf(fresh.name, sizeof fresh.name, "%s", name);
    if (made && made->handle)
        fail("there is already a", name);
    if (made) {
        *made = fresh;
    } else {
        made = &objects[object_count];
        *made = fresh;
        object_count++;
    }
    pthread_mutex_unlock(&naming);
    return made;
}

/* The words from `first` on. Returns their size in bytes. */
static uint32_t read_words(uint32_t first, void *into) {
    uint32_t *next = into;
    for (char *const *each = line->words + first; *each; each++) {
        if (**each == '&') {
            VkDeviceAddress address = find(*each + 1)->address + after(*each, '+', 0);
            *next++ = address;
            *next++ = address >> 32;
        } else if (strchr(*each, '.')) {
            memcpy(next++, &(float){atof(*each)}, sizeof(float));
        } else {
            *next++ = parse(*each, 0);
        }
    }
    return (char *)next - (char *)into;
}

static VkDescriptorType type_called(const char *word) {
    size_t length = strcspn(word, ":");
    for (size_t index = 0; index < LENGTH(types); index++)
        if (!strncmp(types[index].name, word, length) && !types[index].name[length])
            return types[index].type;
    fail("no type is called", word);
}

/* Command buffers. */

static VkCommandBuffer open_buffer(Object *buffer, bool is_secondary, bool is_in_pass) {
    if (!buffer->handle) {
        buffer->command_pool = pool_create(gpu);
        VkCommandBufferAllocateInfo info = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL,
                                            buffer->command_pool, is_secondary, 1};
        CHECK(vkAllocateCommandBuffers(gpu->device, &info, (VkCommandBuffer *)&buffer->handle));
    }
    VkCommandBufferInheritanceRenderingInfo pass = {TYPE(COMMAND_BUFFER_INHERITANCE_RENDERING_INFO),
                                                    .rasterizationSamples = 1};
    VkCommandBufferInheritanceInfo inherited = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO),
                                                .pNext = is_in_pass ? &pass : NULL};
    VkCommandBufferBeginInfo begin = {TYPE(COMMAND_BUFFER_BEGIN_INFO),
                                      .pInheritanceInfo = &inherited};
    begin.flags =
        value_of("flags", is_secondary ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT : 0);
    if (is_in_pass)
        begin.flags |= VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT;
    CHECK(vkBeginCommandBuffer(buffer->handle, &begin));
    open_commands[open_count++] = buffer;
    return buffer->handle;
}

static VkCommandBuffer commands(void) {
    static _Atomic int serial;
    if (open_count)
        return open_commands[open_count - 1]->handle;
    if (!unnamed_commands || unnamed_commands->device != gpu->device) {
        char name[MOST];
        snprintf(name, sizeof name, "commands %d", serial++);
        unnamed_commands = declare(name, KIND(COMMAND_BUFFER));
    }
    return open_buffer(unnamed_commands, false, false);
}

static void do_begin(void) {
    Object *buffer = look_up(line->words[1]);
    if (!buffer || !buffer->handle)
        buffer = declare(line->words[1], KIND(COMMAND_BUFFER));
    open_buffer(buffer, value_of("secondary", 0), value_of("pass", 0));
}

static void do_end(void) {
    CHECK(vkEndCommandBuffer(commands()));
    open_count--;
}

static void do_execute(void) {
    VkCommandBuffer handles[MOST];
    for (uint32_t index = 1; index < line->count; index++)
        handles[index - 1] = argument(index)->handle;
    vkCmdExecuteCommands(commands(), line->count - 1, handles);
}

static VkSemaphore gate;

static void submit_behind_gate(VkSubmitInfo info) {
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO),
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo semaphore = {TYPE(SEMAPHORE_CREATE_INFO), .pNext = &type};
    CHECK(vkCreateSemaphore(gpu->device, &semaphore, NULL, &gate));
    info.pNext = &(VkTimelineSemaphoreSubmitInfo){TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO),
                                                  .waitSemaphoreValueCount = 1,
                                                  .pWaitSemaphoreValues = &(uint64_t){1}};
    info.waitSemaphoreCount = 1;
    info.pWaitSemaphores = &gate;
    info.pWaitDstStageMask = &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT};
    CHECK(vkQueueSubmit(gpu->queue, 1, &info, VK_NULL_HANDLE));
}

static void do_release(void) {
    VkSemaphoreSignalInfo signal = {TYPE(SEMAPHORE_SIGNAL_INFO), .semaphore = gate, .value = 1};
    CHECK(vkSignalSemaphore(gpu->device, &signal));
    CHECK(vkQueueWaitIdle(gpu->queue));
    vkDestroySemaphore(gpu->device, gate, NULL);
}

static void do_submit(void) {
    VkCommandBuffer handles[MOST];
    VkSubmitInfo info = {TYPE(SUBMIT_INFO), .pCommandBuffers = handles};
    for (uint32_t index = 1; index < line->count; index++)
        handles[info.commandBufferCount++] = argument(index)->handle;
    if (line->count == 1) {
        handles[info.commandBufferCount++] = commands();
        do_end();
    }
    pthread_mutex_lock(&queueing);
    if (value_of("hold", 0)) {
        submit_behind_gate(info);
    } else {
        CHECK(vkQueueSubmit(gpu->queue, 1, &info, VK_NULL_HANDLE));
        CHECK(vkQueueWaitIdle(gpu->queue));
    }
    pthread_mutex_unlock(&queueing);
}

/* Resources. */

static VkDeviceMemory allocate_mapped(Object *owner, VkMemoryRequirements needs) {
    VkDeviceMemory memory = allocate(gpu, needs, number("address", 0));
    CHECK(vkMapMemory(gpu->device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&owner->data));
    return memory;
}

static VkDeviceMemory allocate_local(VkMemoryRequirements needs) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &memory);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1 &&
             memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        type++;
    needs.memoryTypeBits = 1u << type;
    return allocate(gpu, needs, number("address", 0));
}

static VkBuffer create_buffer(VkDeviceSize size, VkMemoryRequirements *needs) {
    VkBufferCreateInfo info = {
        TYPE(BUFFER_CREATE_INFO), .size = size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT |
                 VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT};
    info.usage = value_of("usage", info.usage);
    if (number("address", 0))
        info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    VkBuffer made;
    CHECK(vkCreateBuffer(gpu->device, &info, NULL, &made));
    vkGetBufferMemoryRequirements(gpu->device, made, needs);
    return made;
}

static VkDeviceMemory import(Object *owner, VkDeviceSize size) {
    static _Alignas(MOST_IMPORTED) char host[MOST_IMPORTED];
    VkImportMemoryHostPointerInfoEXT from = {TYPE(IMPORT_MEMORY_HOST_POINTER_INFO_EXT), NULL,
                                             VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
                                             host};
    VkMemoryHostPointerPropertiesEXT usable = {.sType = TYPE(MEMORY_HOST_POINTER_PROPERTIES_EXT)};
    CHECK(VK(GetMemoryHostPointerPropertiesEXT)(gpu->device, from.handleType, host, &usable));
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), &from, size,
                                 __builtin_ctz(usable.memoryTypeBits)};
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(gpu->device, &info, NULL, &memory));
    owner->data = host;
    return memory;
}

static void do_block(void) {
    Object *made = declare(line->words[1], KIND(DEVICE_MEMORY));
    VkMemoryRequirements needs;
    vkDestroyBuffer(gpu->device, create_buffer(parse(line->words[2], 0), &needs), NULL);
    made->handle = value_of("import", 0) ? import(made, needs.size) : allocate_mapped(made, needs);
    set_name(gpu, made->kind, made->handle, made->name);
}

static void do_buffer(void) {
    Object *made = declare(line->words[1], KIND(BUFFER));
    VkMemoryRequirements needs;
    made->size = parse(line->words[2], 0);
    made->handle = create_buffer(made->size, &needs);
    set_name(gpu, made->kind, made->handle, made->name);
    const Object *block = text_of("in", NULL) ? find(text_of("in", NULL)) : NULL;
    if (block)
        made->data = block->data + value_of("at", 0);
    else if (value_of("local", 0))
        made->own_memory = allocate_local(needs);
    else
        made->own_memory = allocate_mapped(made, needs);
    CHECK(vkBindBufferMemory(gpu->device, made->handle, block ? block->handle : made->own_memory,
                             value_of("at", 0)));
    VkBufferDeviceAddressInfo query = {TYPE(BUFFER_DEVICE_ADDRESS_INFO), NULL, made->handle};
    if (number("address", 0))
        made->address = vkGetBufferDeviceAddress(gpu->device, &query);
    bool counts = !strcmp(text_of("fill", ""), "index");
    uint32_t word = value_of("fill", 0);
    for (uint32_t index = 0; made->data && index < made->size / 4; index++)
        ((uint32_t *)made->data)[index] = counts ? index : word;
}

static void clear_image(VkImage image, uint32_t word) {
    VkCommandPool pool = pool_create(gpu);
    VkCommandBuffer own = commands_begin(gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    VkImageMemoryBarrier prepare = {
        TYPE(IMAGE_MEMORY_BARRIER), .dstAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image, .subresourceRange = whole_image};
    vkCmdPipelineBarrier(own, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         0, 0, NULL, 0, NULL, 1, &prepare);
    VkClearColorValue colour = {.uint32 = {word, word, word, word}};
    vkCmdClearColorImage(own, image, VK_IMAGE_LAYOUT_GENERAL, &colour, 1, &whole_image);
    pthread_mutex_lock(&queueing);
    submit_and_wait(gpu, own);
    pthread_mutex_unlock(&queueing);
    vkDestroyCommandPool(gpu->device, pool, NULL);
}

static void do_image(void) {
    Object *made = declare(line->words[1], KIND(IMAGE));
    made->format = strcmp(text_of("format", ""), "rgba8") ? VK_FORMAT_R32_UINT : target_format;
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO),
                              .imageType = VK_IMAGE_TYPE_2D,
                              .format = made->format,
                              .extent = {value_of("width", SIDE), value_of("height", SIDE), 1},
                              .mipLevels = 1,
                              .arrayLayers = 1,
                              .samples = 1,
                              .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT |
                                       VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                                       VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                       VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    VkMemoryRequirements needs;
    CHECK(vkCreateImage(gpu->device, &info, NULL, (VkImage *)&made->handle));
    set_name(gpu, made->kind, made->handle, made->name);
    vkGetImageMemoryRequirements(gpu->device, made->handle, &needs);
    made->own_memory = allocate(gpu, needs, false);
    CHECK(vkBindImageMemory(gpu->device, made->handle, made->own_memory, 0));
    clear_image(made->handle, value_of("fill", 0));
}

static void do_view(void) {
    const Object *of = argument(2);
    Object *made =
        declare(line->words[1], of->kind == KIND(IMAGE) ? KIND(IMAGE_VIEW) : KIND(BUFFER_VIEW));
    VkImageViewCreateInfo image = {TYPE(IMAGE_VIEW_CREATE_INFO), .image = of->handle,
                                   .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = of->format,
                                   .subresourceRange = whole_image};
    VkBufferViewCreateInfo texels = {TYPE(BUFFER_VIEW_CREATE_INFO), .buffer = of->handle,
                                     .format = VK_FORMAT_R32_UINT, .offset = value_of("offset", 0),
                                     .range = value_of("range", VK_WHOLE_SIZE)};
    if (of->kind == KIND(IMAGE))
        CHECK(vkCreateImageView(gpu->device, &image, NULL, (VkImageView *)&made->handle));
    else
        CHECK(vkCreateBufferView(gpu->device, &texels, NULL, (VkBufferView *)&made->handle));
}

static void do_sampler(void) {
    Object *made = declare(line->words[1], KIND(SAMPLER));
    VkSamplerCreateInfo info = {TYPE(SAMPLER_CREATE_INFO), .magFilter = value_of("linear", 0),
                                .minFilter = value_of("linear", 0),
                                .addressModeU = value_of("mode", 0), .maxLod = VK_LOD_CLAMP_NONE};
    CHECK(vkCreateSampler(gpu->device, &info, NULL, (VkSampler *)&made->handle));
}

static void do_fill(void) {
    read_words(2, argument(1)->data + value_of("at", 0));
}

static void do_print(void) {
    const Object *buffer = argument(1);
    long start = value_of("at", 0), count = parse(line->words[2], (buffer->size - start) / 4);
    flockfile(stdout);
    printf("%s:", buffer->name);
    for (long index = 0; index < count; index++)
        printf(" %u", ((uint32_t *)(buffer->data + start))[index]);
    putchar('\n');
    fflush(stdout);
    funlockfile(stdout);
}

static void destroy(Object *object) {
    VkDevice device = object->device;
    void *handle = object->handle;
    if (!handle)
        return;
    switch (object->kind) {
    case KIND(DEVICE_MEMORY):
        vkFreeMemory(device, handle, NULL);
        break;
    case KIND(BUFFER):
        vkDestroyBuffer(device, handle, NULL);
        break;
    case KIND(IMAGE):
        vkDestroyImage(device, handle, NULL);
        break;
    case KIND(IMAGE_VIEW):
        vkDestroyImageView(device, handle, NULL);
        break;
    case KIND(BUFFER_VIEW):
        vkDestroyBufferView(device, handle, NULL);
        break;
    case KIND(SAMPLER):
        vkDestroySampler(device, handle, NULL);
        break;
    case KIND(DESCRIPTOR_SET_LAYOUT):
        vkDestroyDescriptorSetLayout(device, handle, NULL);
        break;
    case KIND(PIPELINE_LAYOUT):
        vkDestroyPipelineLayout(device, handle, NULL);
        break;
    case KIND(PIPELINE):
        vkDestroyPipeline(device, handle, NULL);
        break;
    case KIND(SHADER_EXT):
        VK(DestroyShaderEXT)(device, handle, NULL);
        break;
    case KIND(EVENT):
        vkDestroyEvent(device, handle, NULL);
        break;
    case KIND(FENCE):
        vkDestroyFence(device, handle, NULL);
        break;
    case KIND(SEMAPHORE):
        vkDestroySemaphore(device, handle, NULL);
        break;
    case KIND(COMMAND_BUFFER):
        vkDestroyCommandPool(device, object->command_pool, NULL);
        break;
    default:
        vkDestroyDescriptorPool(device, object->descriptor_pool, NULL);
    }
    for (size_t index = 0; index < LENGTH(object->libraries) && object->libraries[index]; index++)
        vkDestroyPipeline(device, object->libraries[index], NULL);
    if (object->own_memory)
        vkFreeMemory(device, object->own_memory, NULL);
    object->handle = NULL;
}

static void do_destroy(void) {
    for (uint32_t index = 1; index < line->count; index++)
        destroy(argument(index));
}

/* Layouts and pipelines. */

static void require(bool is_supported, const char *feature) {
    if (!is_supported) {
        fprintf(stderr, "the feature %s\n", feature);
        _Exit(LACKS_FEATURE);
    }
}

static VkDescriptorBindingFlags read_flags(const char *letters, VkDescriptorType type) {
    VkPhysicalDeviceVulkan12Features core = {.sType = TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)};
    VkPhysicalDeviceFeatures2 all = {TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = &core};
    if (!*letters)
        return 0;
    vkGetPhysicalDeviceFeatures2(gpu->physical, &all);
    require(core.descriptorIndexing, "descriptorIndexing");
    if (strchr(letters, 'u') && type == DESCRIPTOR(UNIFORM_BUFFER))
        require(core.descriptorBindingUniformBufferUpdateAfterBind,
                "descriptorBindingUniformBufferUpdateAfterBind");
    return (strchr(letters, 'u') ? VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT : 0) |
           (strchr(letters, 'p') ? VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT : 0) |
           (strchr(letters, 'v') ? VK_DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT : 0);
}

static void do_setlayout(void) {
    Object *made = declare(line->words[1], KIND(DESCRIPTOR_SET_LAYOUT));
    VkDescriptorBindingFlags flags[MOST];
    VkMutableDescriptorTypeListEXT lists[MOST] = {0};
    VkSampler samplers[MOST];
    for (size_t index = 0; index < MOST; index++)
        samplers[index] = find(text_of("sampler", "null"))->handle;
    made->count = line->count - 2;
    made->bindings = calloc(MOST, sizeof *made->bindings);
    VkMutableDescriptorTypeCreateInfoEXT mutables = {TYPE(MUTABLE_DESCRIPTOR_TYPE_CREATE_INFO_EXT),
                                                     NULL, made->count, lists};
    VkDescriptorSetLayoutBindingFlagsCreateInfo flagged = {
        TYPE(DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO), NULL, made->count, flags};
    for (uint32_t index = 0; index < made->count; index++) {
        VkDescriptorSetLayoutBinding *each = &made->bindings[index];
        char type[MOST] = "", letters[MOST] = "";
        each->descriptorCount = 1;
        sscanf(line->words[index + 2], "%u:%63[^:]:%u:%63s", &each->binding, type,
               &each->descriptorCount, letters);
        each->descriptorType = type_called(type);
        each->stageFlags = VK_SHADER_STAGE_ALL;
        bool samples = each->descriptorType <= DESCRIPTOR(COMBINED_IMAGE_SAMPLER);
        each->pImmutableSamplers = samples && samplers[0] ? samplers : NULL;
        flags[index] = read_flags(letters, each->descriptorType);
        made->updates_after_bind |= flags[index] & VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT;
        if (each->descriptorType == DESCRIPTOR(MUTABLE_EXT)) {
            lists[index] = (VkMutableDescriptorTypeListEXT){LENGTH(mutable_types), mutable_types};
            flagged.pNext = &mutables;
        }
    }
    VkDescriptorSetLayoutCreateInfo info = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), &flagged, 0,
                                            made->count, made->bindings};
    if (made->updates_after_bind)
        info.flags |= VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT;
    if (value_of("push", 0))
        info.flags |= VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT;
    CHECK(vkCreateDescriptorSetLayout(gpu->device, &info, NULL,
                                      (VkDescriptorSetLayout *)&made->handle));
}

static uint32_t set_layouts_of(const Object *layout, VkDescriptorSetLayout *handles) {
    for (uint32_t index = 0; index < layout->count; index++)
        handles[index] = layout->sets[index]->handle;
    return layout->count;
}

static void do_layout(void) {
    Object *made = declare(line->words[1], KIND(PIPELINE_LAYOUT));
    VkDescriptorSetLayout handles[MOST];
    for (uint32_t index = 2; index < line->count; index++)
        made->sets[made->count++] = argument(index);
    made->size = value_of("constants", 128);
    VkPipelineLayoutCreateInfo info = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO),
        NULL,
        value_of("independent", 0) ? VK_PIPELINE_LAYOUT_CREATE_INDEPENDENT_SETS_BIT_EXT : 0,
        set_layouts_of(made, handles),
        handles,
        made->size > 0,
        &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, made->size}};
    CHECK(vkCreatePipelineLayout(gpu->device, &info, NULL, (VkPipelineLayout *)&made->handle));
}

/* `part` is 0 for a whole pipeline. */
static VkPipeline create_graphics(VkPipelineLayout layout, VkGraphicsPipelineLibraryFlagsEXT part,
                                  uint32_t count, const VkPipelineShaderStageCreateInfo *stages) {
    VkGraphicsPipelineLibraryCreateInfoEXT library = {
        TYPE(GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT), NULL, part};
    VkPipelineRenderingCreateInfo targets = {
        TYPE(PIPELINE_RENDERING_CREATE_INFO), part ? &library : NULL,
        .colorAttachmentCount = value_of("target", 0), .pColorAttachmentFormats = &target_format};
    VkGraphicsPipelineCreateInfo info = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO),
        &targets,
        part ? VK_PIPELINE_CREATE_LIBRARY_BIT_KHR : 0,
        count,
        count ? stages : NULL,
        &(VkPipelineVertexInputStateCreateInfo){.sType =
                                                    TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        &(VkPipelineInputAssemblyStateCreateInfo){TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
                                                  .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        NULL,
        &(VkPipelineViewportStateCreateInfo){TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), NULL, 0, 1,
                                             &(VkViewport){0, 0, SIDE, SIDE, 0, 1}, 1, &area},
        &(VkPipelineRasterizationStateCreateInfo){TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
                                                  .lineWidth = 1},
        &(VkPipelineMultisampleStateCreateInfo){TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
                                                .rasterizationSamples = 1},
        &(VkPipelineDepthStencilStateCreateInfo){
            .sType = TYPE(PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO)},
        &(VkPipelineColorBlendStateCreateInfo){
            TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO),
            .attachmentCount = targets.colorAttachmentCount,
            .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf}},
        .layout = layout};
    VkPipeline made;
    CHECK(vkCreateGraphicsPipelines(gpu->device, VK_NULL_HANDLE, 1, &info, NULL, &made));
    return made;
}

static void link_libraries(Object *made, VkPipelineLayout layout,
                           const VkPipelineShaderStageCreateInfo *stages) {
    made->libraries[0] = create_graphics(layout, PART(VERTEX_INPUT_INTERFACE), 0, NULL);
    made->libraries[1] = create_graphics(layout, PART(PRE_RASTERIZATION_SHADERS), 1, stages);
    made->libraries[2] = create_graphics(layout, PART(FRAGMENT_SHADER), 1, stages + 1);
    made->libraries[3] = create_graphics(layout, PART(FRAGMENT_OUTPUT_INTERFACE), 0, NULL);
    VkPipelineLibraryCreateInfoKHR links = {TYPE(PIPELINE_LIBRARY_CREATE_INFO_KHR), NULL, 4,
                                            made->libraries};
    VkGraphicsPipelineCreateInfo info = {TYPE(GRAPHICS_PIPELINE_CREATE_INFO), &links,
                                         .layout = layout};
    CHECK(vkCreateGraphicsPipelines(gpu->device, VK_NULL_HANDLE, 1, &info, NULL,
                                    (VkPipeline *)&made->handle));
}

static void create_shader_object(Object *made, const Object *layout, Bytes code) {
    VkDescriptorSetLayout handles[MOST];
    VkShaderCreateInfoEXT info = {TYPE(SHADER_CREATE_INFO_EXT),
                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                  .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT,
                                  .codeSize = code.size,
                                  .pCode = code.data,
                                  .pName = "main",
                                  .setLayoutCount = set_layouts_of(layout, handles),
                                  .pSetLayouts = handles,
                                  .pushConstantRangeCount = layout->size > 0,
                                  .pPushConstantRanges =
                                      &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, layout->size}};
    made->kind = KIND(SHADER_EXT);
    CHECK(VK(CreateShadersEXT)(gpu->device, 1, &info, NULL, (VkShaderEXT *)&made->handle));
}

static VkPipeline create_compute(VkPipelineLayout layout, VkPipelineShaderStageCreateInfo stage) {
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup = {
        TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO), NULL,
        value_of("subgroup", 0)};
    uint32_t word = value_of("constant", 0);
    VkSpecializationInfo constants = {1, &(VkSpecializationMapEntry){0, 0, sizeof word},
                                      sizeof word, &word};
    stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
    stage.pNext = subgroup.requiredSubgroupSize ? &subgroup : NULL;
    stage.pSpecializationInfo = text_of("constant", NULL) ? &constants : NULL;
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .stage = stage,
                                        .layout = layout};
    VkPipeline made;
    CHECK(vkCreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &info, NULL, &made));
    return made;
}

static void do_pipeline(void) {
    Object *made = declare(line->words[1], KIND(PIPELINE));
    const Object *layout = argument(2);
    const char *supply = text_of("supply", "module");
    uint32_t count = line->count - 3;
    Bytes codes[2] = {0};
    VkPipelineShaderStageCreateInfo stages[2] = {0};
    for (uint32_t index = 0; index < count; index++) {
        codes[index] = read_file(line->words[index + 3]);
        stages[index] = (VkPipelineShaderStageCreateInfo){
            TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO),
            .stage = index ? VK_SHADER_STAGE_FRAGMENT_BIT : VK_SHADER_STAGE_VERTEX_BIT,
            .module = module_create(gpu, codes[index]), .pName = "main"};
    }
    made->point = count == 1 ? VK_PIPELINE_BIND_POINT_COMPUTE : VK_PIPELINE_BIND_POINT_GRAPHICS;
    if (!strcmp(supply, "object"))
        create_shader_object(made, layout, codes[0]);
    else if (!strcmp(supply, "library"))
        link_libraries(made, layout->handle, stages);
    else if (count == 1)
        made->handle = create_compute(layout->handle, stages[0]);
    else
        made->handle = create_graphics(layout->handle, 0, count, stages);
    set_name(gpu, made->kind, made->handle, made->name);
    for (uint32_t index = 0; index < count; index++) {
        vkDestroyShaderModule(gpu->device, stages[index].module, NULL);
        free(codes[index].data);
    }
}

/* Sets and their descriptors. */

static void allocate_set(Object *set) {
    VkDescriptorSetVariableDescriptorCountAllocateInfo variable = {
        TYPE(DESCRIPTOR_SET_VARIABLE_DESCRIPTOR_COUNT_ALLOCATE_INFO), NULL, 1,
        &(uint32_t){set->size}};
    VkDescriptorSetAllocateInfo info = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO),
                                        set->size ? &variable : NULL, set->descriptor_pool, 1,
                                        (VkDescriptorSetLayout *)&set->sets[0]->handle};
    CHECK(vkAllocateDescriptorSets(gpu->device, &info, (VkDescriptorSet *)&set->handle));
}

static void do_set(void) {
    Object *made = declare(line->words[1], KIND(DESCRIPTOR_SET)), *layout = argument(2);
    made->sets[0] = layout;
    made->bindings = layout->bindings;
    made->count = layout->count;
    made->size = value_of("count", 0);
    VkDescriptorPoolSize sizes[MOST];
    VkDescriptorPoolInlineUniformBlockCreateInfo blocks = {
        TYPE(DESCRIPTOR_POOL_INLINE_UNIFORM_BLOCK_CREATE_INFO), NULL, layout->count};
    VkDescriptorPoolCreateInfo info = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1,
                                       .pPoolSizes = sizes};
    for (uint32_t index = 0; index < layout->count; index++) {
        const VkDescriptorSetLayoutBinding *each = &layout->bindings[index];
        if (each->descriptorCount)
            sizes[info.poolSizeCount++] =
                (VkDescriptorPoolSize){each->descriptorType, each->descriptorCount};
        if (each->descriptorType == DESCRIPTOR(INLINE_UNIFORM_BLOCK))
            info.pNext = &blocks;
    }
    if (layout->updates_after_bind)
        info.flags = VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT;
    CHECK(vkCreateDescriptorPool(gpu->device, &info, NULL, &made->descriptor_pool));
    allocate_set(made);
}

static void do_reset(void) {
    CHECK(vkResetDescriptorPool(gpu->device, argument(1)->descriptor_pool, 0));
    allocate_set(argument(1));
}

static bool is_texel(VkDescriptorType type) {
    return type == DESCRIPTOR(UNIFORM_TEXEL_BUFFER) || type == DESCRIPTOR(STORAGE_TEXEL_BUFFER);
}

static size_t size_of_descriptor(VkDescriptorType type) {
    return is_texel(type) ? sizeof(VkBufferView) : sizeof(Descriptor);
}

static Descriptor read_descriptor(const char *word, VkDescriptorType type) {
    void *handle = find(word)->handle;
    const char *slash = strchr(word, '/');
    if (is_texel(type))
        return (Descriptor){.texels = handle};
    if (type == DESCRIPTOR(SAMPLER))
        return (Descriptor){.image = {.sampler = handle}};
    if (type <= DESCRIPTOR(STORAGE_IMAGE))
        return (Descriptor){.image = {slash ? find(slash + 1)->handle : NULL, handle,
                                      find(word)->layout ?: VK_IMAGE_LAYOUT_GENERAL}};
    return (Descriptor){.buffer = {handle, after(word, '+', 0), after(word, ':', VK_WHOLE_SIZE)}};
}

/* The binding at the word `first`, and the descriptors after it. The caller frees `pBufferInfo`. */
static VkWriteDescriptorSet read_write(const Object *set, uint32_t first,
                                       VkWriteDescriptorSetInlineUniformBlock *block) {
    const char *place = line->words[first++];
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), .dstBinding = parse(place, 0),
                                  .dstArrayElement = after(place, ':', 0)};
    for (uint32_t index = 0; index < set->count; index++)
        if (set->bindings[index].binding == write.dstBinding)
            write.descriptorType = set->bindings[index].descriptorType;
    if (text_of("type", NULL))
        write.descriptorType = type_called(text_of("type", NULL));
    size_t given = line->count - first, size = size_of_descriptor(write.descriptorType);
    write.descriptorCount = given * value_of("times", 1);
    char *data = malloc(write.descriptorCount * size);
    if (write.descriptorType == DESCRIPTOR(INLINE_UNIFORM_BLOCK)) {
        write.descriptorCount = read_words(first, data);
        *block = (VkWriteDescriptorSetInlineUniformBlock){
            TYPE(WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK), NULL, write.descriptorCount, data};
        write.pNext = block;
    } else {
        for (size_t index = 0; index < given; index++) {
            Descriptor each = read_descriptor(line->words[first + index], write.descriptorType);
            for (size_t at = index; at < write.descriptorCount; at += given)
                memcpy(data + at * size, &each, size);
        }
    }
    write.pImageInfo = (void *)data;
    write.pBufferInfo = (void *)data;
    write.pTexelBufferView = (void *)data;
    return write;
}

static VkDescriptorUpdateTemplate create_template(const VkWriteDescriptorSet *write,
                                                  VkDescriptorUpdateTemplateCreateInfo info) {
    VkDescriptorUpdateTemplateEntry entry = {write->dstBinding,
                                             write->dstArrayElement,
                                             write->descriptorCount,
                                             write->descriptorType,
                                             0,
                                             size_of_descriptor(write->descriptorType)};
    info.sType = TYPE(DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO);
    info.descriptorUpdateEntryCount = 1;
    info.pDescriptorUpdateEntries = &entry;
    VkDescriptorUpdateTemplate made;
    CHECK(vkCreateDescriptorUpdateTemplate(gpu->device, &info, NULL, &made));
    return made;
}

static void do_write(void) {
    const Object *set = argument(1);
    VkWriteDescriptorSetInlineUniformBlock block;
    VkWriteDescriptorSet write = read_write(set, 2, &block);
    write.dstSet = set->handle;
    if (value_of("template", 0)) {
        VkDescriptorUpdateTemplate template = create_template(
            &write,
            (VkDescriptorUpdateTemplateCreateInfo){.descriptorSetLayout = set->sets[0]->handle});
        vkUpdateDescriptorSetWithTemplate(gpu->device, set->handle, template, write.pBufferInfo);
        vkDestroyDescriptorUpdateTemplate(gpu->device, template, NULL);
    } else {
        vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
    }
    free((void *)write.pBufferInfo);
}

static void do_copy(void) {
    const char *from = line->words[2], *to = line->words[4];
    VkCopyDescriptorSet copy = {TYPE(COPY_DESCRIPTOR_SET),
                                .srcSet = argument(1)->handle,
                                .srcBinding = parse(from, 0),
                                .srcArrayElement = after(from, ':', 0),
                                .dstSet = argument(3)->handle,
                                .dstBinding = parse(to, 0),
                                .dstArrayElement = after(to, ':', 0),
                                .descriptorCount = parse(line->words[5], 1)};
    vkUpdateDescriptorSets(gpu->device, 0, NULL, 1, &copy);
}

/* Binding and launching. */

static VkPipelineBindPoint point(void) {
    const char *name = text_of("point", NULL);
    if (!name)
        return used_point;
    return strcmp(name, "compute") ? VK_PIPELINE_BIND_POINT_GRAPHICS
                                   : VK_PIPELINE_BIND_POINT_COMPUTE;
}

static VkShaderStageFlags stages(void) {
    return point() == VK_PIPELINE_BIND_POINT_COMPUTE ? VK_SHADER_STAGE_COMPUTE_BIT
                                                     : VK_SHADER_STAGE_VERTEX_BIT;
}

static void do_use(void) {
    Object *pipeline = argument(1);
    VkShaderStageFlagBits stage = VK_SHADER_STAGE_COMPUTE_BIT;
    used_point = pipeline->point;
    if (pipeline->kind == KIND(SHADER_EXT))
        VK(CmdBindShadersEXT)(commands(), 1, &stage, (VkShaderEXT *)&pipeline->handle);
    else
        vkCmdBindPipeline(commands(), used_point, pipeline->handle);
}

static void do_bind(void) {
    VkDescriptorSet sets[MOST];
    uint32_t offsets[MOST];
    VkBindDescriptorSetsInfo info = {
        TYPE(BIND_DESCRIPTOR_SETS_INFO), .stageFlags = stages(),
        .layout = argument(1)->handle,   .firstSet = parse(line->words[2], 0),
        .pDescriptorSets = sets,         .pDynamicOffsets = offsets};
    for (uint32_t index = 3; index < line->count; index++)
        sets[info.descriptorSetCount++] = argument(index)->handle;
    for (char *next = (char *)text_of("offsets", ""); *next; next += *next == ',')
        offsets[info.dynamicOffsetCount++] = strtol(next, &next, 0);
    if (value_of("two", 0))
        VK(CmdBindDescriptorSets2KHR)(commands(), &info);
    else
        vkCmdBindDescriptorSets(commands(), point(), info.layout, info.firstSet,
                                info.descriptorSetCount, sets, info.dynamicOffsetCount, offsets);
}

static void push_by_template(VkPipelineLayout layout, uint32_t set,
                             const VkWriteDescriptorSet *write) {
    VkDescriptorUpdateTemplate template = create_template(
        write, (VkDescriptorUpdateTemplateCreateInfo){
                   .templateType = VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS,
                   .pipelineBindPoint = point(),
                   .pipelineLayout = layout,
                   .set = set});
    VkPushDescriptorSetWithTemplateInfo info = {TYPE(PUSH_DESCRIPTOR_SET_WITH_TEMPLATE_INFO),
                                                NULL,
                                                template,
                                                layout,
                                                set,
                                                write->pBufferInfo};
    if (value_of("two", 0))
        VK(CmdPushDescriptorSetWithTemplate2KHR)(commands(), &info);
    else
        VK(CmdPushDescriptorSetWithTemplateKHR)(commands(), template, layout, set, info.pData);
    vkDestroyDescriptorUpdateTemplate(gpu->device, template, NULL);
}

static void do_push(void) {
    const Object *layout = argument(1);
    uint32_t set = parse(line->words[2], 0);
    VkWriteDescriptorSetInlineUniformBlock block;
    VkWriteDescriptorSet write = read_write(layout->sets[set], 3, &block);
    VkPushDescriptorSetInfo info = {
        TYPE(PUSH_DESCRIPTOR_SET_INFO), NULL, stages(), layout->handle, set, 1, &write};
    if (value_of("template", 0))
        push_by_template(layout->handle, set, &write);
    else if (value_of("two", 0))
        VK(CmdPushDescriptorSet2KHR)(commands(), &info);
    else
        VK(CmdPushDescriptorSetKHR)(commands(), point(), layout->handle, set, 1, &write);
    free((void *)write.pBufferInfo);
}

static void do_constants(void) {
    uint32_t words[2 * MOST];
    VkPushConstantsInfo info = {TYPE(PUSH_CONSTANTS_INFO),         .layout = argument(1)->handle,
                                .stageFlags = VK_SHADER_STAGE_ALL, .offset = value_of("at", 0),
                                .size = read_words(2, words),      .pValues = words};
    if (value_of("two", 0))
        VK(CmdPushConstants2KHR)(commands(), &info);
    else
        vkCmdPushConstants(commands(), info.layout, info.stageFlags, info.offset, info.size, words);
}

static void do_dispatch(void) {
    char *const *words = line->words;
    vkCmdDispatch(commands(), parse(words[1], 1), parse(words[2], 1), parse(words[3], 1));
    if (value_of("barrier", 1))
        barrier(commands());
}

static void do_pass(void) {
    VkRenderingAttachmentInfo target = {TYPE(RENDERING_ATTACHMENT_INFO),
                                        .imageView = line->count > 1 ? argument(1)->handle : NULL,
                                        .imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkRenderingInfo info = {TYPE(RENDERING_INFO), .renderArea = area, .layerCount = 1,
                            .colorAttachmentCount = line->count - 1, .pColorAttachments = &target};
    if (value_of("secondary", 0))
        info.flags = VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT;
    VK(CmdBeginRendering)(commands(), &info);
}

static void do_draw(void) {
    vkCmdDraw(commands(), parse(line->words[1], 3), 1, 0, 0);
}

static void do_endpass(void) {
    VK(CmdEndRendering)(commands());
    barrier(commands());
}

#include "ordering_verbs.h"
#include "texture_verbs.h"

/* Running the script. */

static void do_device(void) {
    gpu = gpu ? gpu + 1 : gpus;
    *gpu = gpu_create();
}

static void do_join(void) {
    while (thread_count)
        pthread_join(threads[--thread_count], NULL);
}

static void do_clock(void) {
    static double last;
    double now = seconds();
    if (line->count > 1)
        fprintf(stderr, "%s seconds %f\n", line->words[1], now - last);
    last = now;
}

#define VERB(name) {#name, do_##name}
static const struct {
    const char *name;
    void (*run)(void);
} verbs[] = {VERB(write),     VERB(bind),     VERB(constants), VERB(dispatch), VERB(use),
             VERB(submit),    VERB(push),     VERB(copy),      VERB(block),    VERB(buffer),
             VERB(image),     VERB(view),     VERB(sampler),   VERB(fill),     VERB(print),
             VERB(destroy),   VERB(layout),   VERB(pipeline),  VERB(set),      VERB(reset),
             VERB(setlayout), VERB(pass),     VERB(draw),      VERB(endpass),  VERB(begin),
             VERB(execute),   VERB(end),      VERB(device),    VERB(join),     VERB(clock),
             VERB(release),   ORDERING_VERBS, TEXTURE_VERBS};

static bool says(const Line *at, const char *verb) {
    return !strcmp(at->words[0], verb);
}

static bool opens_block(const Line *at) {
    return says(at, "repeat") || says(at, "thread") || says(at, "fork");
}

static const Line *end_of_block(const Line *start) {
    const Line *at = start + 1;
    for (; !says(at, "done"); at++)
        if (opens_block(at))
            at = end_of_block(at);
    return at;
}

static void finish(void) {
    for (size_t index = object_count; index-- > 0;)
        destroy(&objects[index]);
    for (Gpu *each = gpus; each <= gpu; each++)
        gpu_destroy(each);
}

static void *run_block(void *first);

/* The child has a device of its own, and none of the parent's objects. */
static void run_in_child(const Line *first) {
    int status = 0;
    if (!fork()) {
        object_count = 0;
        unnamed_commands = NULL;
        gpu = NULL;
        do_device();
        run_block((void *)first);
        finish();
        _Exit(0);
    }
    wait(&status);
    if (status)
        fail("the child", "failed");
}

static void run_verb(void) {
    size_t index = 0;
    while (index < LENGTH(verbs) && !says(line, verbs[index].name))
        index++;
    if (index == LENGTH(verbs))
        fail("is no", "verb");
    verbs[index].run();
}

static void *run_block(void *first) {
    for (const Line *at = first; !says(at, "done");
         at = opens_block(at) ? end_of_block(at) + 1 : at + 1) {
        line = at;
        if (says(at, "repeat")) {
            long outer = turn, count = parse(at->words[1], 1);
            for (turn = 0; turn < count; turn++)
                run_block((void *)(at + 1));
            turn = outer;
        } else if (says(at, "thread")) {
            pthread_create(&threads[thread_count++], NULL, run_block, (void *)(at + 1));
        } else if (says(at, "fork")) {
            run_in_child(at + 1);
        } else {
            run_verb();
        }
    }
    return NULL;
}

static Line *split_lines(char *text) {
    size_t count = 2;
    for (const char *each = text; *each; each++)
        count += *each == '\n';
    Line *lines = calloc(count, sizeof *lines), *next = lines;
    for (char *row; (row = strsep(&text, "\n"));) {
        size_t option_count = 0;
        for (char *word; (word = strsep(&row, " "));) {
            if (strchr(word, '='))
                next->options[option_count++] = word;
            else if (*word)
                next->words[next->count++] = word;
        }
        next += next->count > 0;
    }
    next->words[0] = "done";
    return lines;
}

void run_script(char **arguments) {
    options_init(0, arguments);
    if (!gpu)
        do_device();
    Bytes text = read_file(option("script", NULL));
    Line *lines = split_lines(text.data);
    run_block(lines);
    do_join();
    free(lines);
    free(text.data);
}

int main(int count, char **arguments) {
    (void)count;
    run_script(arguments);
    finish();
}
