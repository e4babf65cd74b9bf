"""Plants a bug for each check on one device. `collector/proofs` asks for that, and remembers."""
