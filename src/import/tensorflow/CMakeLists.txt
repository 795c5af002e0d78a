forerun_part(tensorflow COLD)
