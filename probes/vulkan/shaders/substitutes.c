#include "vulkan/shaders/substitutes.h"

#include <stdlib.h>

static char *append(char *end, const void *data, size_t size) {
    return size ? mempcpy(end, data, size) : end;
}

/* A stage with no code may have no name either. */
static size_t entry_size(const VkPipelineShaderStageCreateInfo *stage, const Shader *shader) {
    return shader->key && stage->pName ? strlen(stage->pName) : 0;
}

static uint32_t constant_count(const VkPipelineShaderStageCreateInfo *stage, const Shader *shader) {
    const VkSpecializationInfo *constants = shader->key ? stage->pSpecializationInfo : NULL;
    return constants ? constants->mapEntryCount : 0;
}

static OfferedConstant offered_constant(const VkSpecializationInfo *constants, uint32_t index) {
    const VkSpecializationMapEntry *entry = &constants->pMapEntries[index];
    OfferedConstant offered = {.constant = entry->constantID};
    if (entry->size <= sizeof offered.bits && entry->offset < constants->dataSize &&
        entry->size <= constants->dataSize - entry->offset)
        memcpy(&offered.bits, (const char *)constants->pData + entry->offset, entry->size);
    return offered;
}

static Substitute *read_answer(Arena *arena, const char *answer, size_t size, uint32_t count,
                               const Shader *shaders) {
    Substitute *substitutes = arena_allocate(arena, count * sizeof *substitutes);
    const char *next = arena_copy(arena, answer, size);
    if (!substitutes || !next)
        return NULL;
    for (const char *end = next + size; next < end;) {
        const ReplacedStage *replaced = (const ReplacedStage *)next;
        const char *code = next + sizeof *replaced, *plain = code + replaced->size;
        Substitute *each = &substitutes[replaced->place];
        shader_init(&each->shader, code, replaced->size);
        each->plain = (const uint32_t *)plain;
        each->plain_size = replaced->plain_size;
        StandIn stand_in = {each->shader.key, shaders[replaced->place].key};
        connection_send(MESSAGE_STAND_IN, &stand_in, sizeof stand_in, NULL, 0);
        next = plain + replaced->plain_size;
    }
    return substitutes;
}

Substitute *substitutes_ask(Device *device, Arena *arena, uint32_t count,
                            const VkPipelineShaderStageCreateInfo *stages, const Shader *shaders,
                            Problem obstacle) {
    if (!settings.replaces || !count)
        return NULL;
    ReplaceRequest head = {device->dispatch.device_id, obstacle};
    size_t size = sizeof head;
    for (uint32_t index = 0; index < count; index++)
        size += sizeof(OfferedStage) + entry_size(&stages[index], &shaders[index]) +
                constant_count(&stages[index], &shaders[index]) * sizeof(OfferedConstant);
    char *request = arena_allocate(arena, size);
    if (!request)
        return NULL;
    char *end = append(request, &head, sizeof head);
    for (uint32_t index = 0; index < count; index++) {
        OfferedStage offered = {shaders[index].key, stages[index].stage,
                                entry_size(&stages[index], &shaders[index]),
                                constant_count(&stages[index], &shaders[index])};
        end = append(end, &offered, sizeof offered);
        end = append(end, stages[index].pName, offered.entry_size);
        for (uint32_t place = 0; place < offered.constant_count; place++) {
            OfferedConstant constant = offered_constant(stages[index].pSpecializationInfo, place);
            end = append(end, &constant, sizeof constant);
        }
    }
    char *answer = connection_ask(MESSAGE_REPLACE, request, size, &size);
    if (!answer && !connection_alive())
        events_note_unsent_problem();
    Substitute *substitutes = answer ? read_answer(arena, answer, size, count, shaders) : NULL;
    free(answer);
    return substitutes;
}
