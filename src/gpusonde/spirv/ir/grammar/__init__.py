"""Tables that scripts/spirv_grammar.py generates from the grammars that Khronos publishes."""
