forerun_part(import_onnx COLD)
