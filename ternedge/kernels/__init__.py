"""The generator of the kernel library. It runs when the wheel is built, never on a device."""
