"""The graph as machine code for this processor. It needs llvmlite."""
