"""Running a file on onnxruntime: sessions, the choice of library, timing."""
