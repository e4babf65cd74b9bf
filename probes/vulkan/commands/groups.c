#include "vulkan/commands/groups.h"

Group group_next(const Batch *batch, Group before) {
    Group group = {before.end, before.end, before.first_launch + before.launches, 0};
    bool is_suspended = false;
    for (; group.end < batch->count; group.end++) {
        const Recording *recording = batch->recordings[group.end];
        if (group.end > group.start && !is_suspended && !(recording && recording->now.resumes))
            break;
        if (!recording)
            continue;
        group.launches += recording->now.count;
        /* One that has no render pass leaves a suspended one as it is. */
        is_suspended = recording->now.is_suspended || (is_suspended && !recording->now.resumes);
    }
    return group;
}

Group group_first(const Batch *batch) {
    return group_next(batch, (Group){.first_launch = batch->first_launch});
}

const Recording *group_numbered_recording(const Batch *batch, Group group) {
    const Recording *only = group.end - group.start == 1 ? batch->recordings[group.start] : NULL;
    bool fits = group.first_launch + group.launches < IN_RENDER_PASS;
    return only && !only->now.is_unnumbered && fits ? only : NULL;
}
