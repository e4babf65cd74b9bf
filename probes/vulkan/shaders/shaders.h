/* SPIR-V on its way to the collector and back, whatever Vulkan object it came in. */
#pragma once

#include "vulkan/core/device.h"

typedef struct {
    uint64_t key; /* 0 if there is no code */
    size_t size;
    bool has_printf;
    bool may_change; /* whether it is worth asking for an instrumented version */
} Shader;

typedef struct {
    void *answer; /* for the caller to free; NULL if the original should be used */
    const uint32_t *code;
    size_t size;
} InstrumentedCode;

void shader_init(Shader *shader, const void *code, size_t size);
void shader_set_name(const Shader *shader, const char *name);
void shader_deinit(Shader *shader);

/* Says so if the stage cannot print on this device. */
bool shader_stage_can_print(const Device *device, VkShaderStageFlagBits stage);
/* Hold `device->printing.lock`. */
InstrumentedCode shader_instrument(const Shader *shader, Device *device);
/* The same for a shader that is to read another bank of launch words than the first. */
InstrumentedCode shader_instrument_for_bank(const Shader *shader, Device *device, uint32_t bank);
