"""ONNX graphs: function bodies, and reading, checking, summarising and writing files."""
