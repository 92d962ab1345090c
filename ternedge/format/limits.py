"""The sizes past which a model or a file is refused."""

MAX_FILE_BYTES = 2**31 - 1  # protobuf's own limit
MAX_OUTPUTS = 2**24  # channels of a layer, or rows of an embedding
MAX_FAN_IN = 2**20  # weights behind one output of a ternary Linear, so |sum| < 2**28
MAX_NARROW_FAN_IN = 2**15  # the same for convolutions (|sum| < 2**23) and 8-bit weights (|sum| < 2**30)
MAX_BIAS = 2**30  # so that sum + bias fits int32
MAX_WINDOW = 2**15  # each kernel size, stride, dilation and pad
MAX_PROBE_VALUES = 2**26  # in all the inputs of a self-check
