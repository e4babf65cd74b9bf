"""See inside a program that runs on a GPU or an accelerator, without changing it."""
