"""The pattern with which the layer fills new memory, so that shaders know what nothing wrote."""

# One word, since vkCmdFillBuffer repeats no more. As a float, as two halves and as two bfloat16s it
# is subnormal, so it is no NaN, and nearly zero to whatever does not know it. As an integer it is
# far from the counts and offsets that real data repeats.
UNWRITTEN_WORD = 0x801D800B
