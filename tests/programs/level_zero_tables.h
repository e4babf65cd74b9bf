/* For a test driver that takes each table from the driver that it is linked to, and changes it. */
#pragma once

#include <dlfcn.h>

#define REPLACE(Name, name, ...)                                                                   \
    ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t version, ze_##name##_dditable_t *t) {  \
        ze_pfnGet##Name##ProcAddrTable_t fill = dlsym(RTLD_NEXT, __func__);                        \
        ze_result_t result = fill(version, t);                                                     \
        __VA_ARGS__;                                                                               \
        return result;                                                                             \
    }
