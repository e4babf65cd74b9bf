"""How a message of `arithmetic` begins, where findings need to know its problem without values."""

NAN_OPERAND = "operand is a NaN"
