forerun_part(c_api COLD)
