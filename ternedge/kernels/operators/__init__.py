"""The kernels, each an operator of `format.operators` bit for bit."""
