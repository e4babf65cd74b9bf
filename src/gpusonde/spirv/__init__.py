"""Read, query, edit and write SPIR-V modules, with no table of every opcode."""
