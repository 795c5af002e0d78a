forerun_part(analysis COLD)
