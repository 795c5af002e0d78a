forerun_part(import_onnx COLD FOLDERS ops)
