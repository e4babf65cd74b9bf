#include "vulkan/shaders/shaders.h"

#include <stdlib.h>

#include "vulkan/ring/message_ring.h"
#include "vulkan/ring/mirror.h"

static const char printf_set[] = "NonSemantic.DebugPrintf";

void shader_init(Shader *shader, const void *code, size_t size) {
    static _Atomic uint64_t last_key;
    *shader = (Shader){.size = size};
    if (!code || size > UINT32_MAX / 2)
        return;
    shader->has_printf = settings.messages && memmem(code, size, printf_set, sizeof printf_set - 1);
    shader->may_change =
        shader->has_printf || (settings.messages && settings.instrument_every_shader);
    shader->key = ++last_key;
    connection_send(MESSAGE_SHADER, &(ShaderKey){shader->key}, sizeof(ShaderKey), code, size);
}

void shader_set_name(const Shader *shader, const char *name) {
    if (shader->key)
        connection_send(MESSAGE_SHADER_NAME, &(ShaderKey){shader->key}, sizeof(ShaderKey), name,
                        event_text_size(name));
}

void shader_deinit(Shader *shader) {
    if (shader->key)
        connection_send(MESSAGE_SHADER_GONE, &(ShaderKey){shader->key}, sizeof(ShaderKey), NULL, 0);
}

bool shader_stage_can_print(const Device *device, VkShaderStageFlagBits stage) {
    if (!(device->printing.silent_stages & stage))
        return true;
    connection_report(PROBLEM_STAGE_CANNOT_STORE, device->dispatch.device_id, stage);
    return false;
}

InstrumentedCode shader_instrument(const Shader *shader, Device *device) {
    return shader_instrument_for_bank(shader, device, 0);
}

InstrumentedCode shader_instrument_for_bank(const Shader *shader, Device *device, uint32_t bank) {
    MessageRing *ring =
        shader->may_change ? message_ring_require(device, shader->has_printf) : NULL;
    if (!ring)
        return (InstrumentedCode){0};
    uint64_t start = event_clock();
    InstrumentRequest request = {shader->key, device->dispatch.device_id, bank,
                                 device->has_second_bank};
    size_t size;
    Instrumented *answer = connection_ask(MESSAGE_INSTRUMENT, &request, sizeof request, &size);
    if (!answer)
        events_note_unsent_problem();
    /* Its sites would count past the end of the ring's memory. */
    bool is_past_counters = size > sizeof *answer && answer->site_count > ring->most_sites;
    if (is_past_counters)
        connection_report(PROBLEM_TOO_MANY_SITES, request.device, ring->most_sites);
    if (size <= sizeof *answer || is_past_counters) {
        free(answer);
        return (InstrumentedCode){0};
    }
    if (answer->site_count > device->printing.site_count)
        device->printing.site_count = answer->site_count;
    if (ring->mirror)
        mirror_cover_sites(ring->mirror, answer->site_count);
    /* Each launch gets as many slots for digests as any shader has targets. */
    if (answer->digest_targets > device->work.most_targets)
        device->work.most_targets = answer->digest_targets;
    size -= sizeof *answer;
    emit_instrumented(request.device, shader->size, size, event_clock() - start);
    return (InstrumentedCode){answer, (const uint32_t *)(answer + 1), size};
}
