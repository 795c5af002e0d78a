forerun_part(quantize)
