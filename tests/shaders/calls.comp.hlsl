// The same prints as calls.comp, on the same lines.
static const uint OFFSET = 5;

uint inner(uint value)
{
    printf("inner %u", value);
    return value + OFFSET;
}

[numthreads(1, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
    uint first = inner(id.x), second = inner(first - 4);
    printf("outer %u", second);
}
