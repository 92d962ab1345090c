"""From a trained model to integer layers, in four passes.

capture     trace `forward` to a graph of ATen operators
steps       recognise what each node is, folding BatchNorm and chains of elementwise functions
assignment  decide which values are codes, and on which grid
emission    write the new graph
"""
