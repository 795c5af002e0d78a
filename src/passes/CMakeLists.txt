forerun_part(passes COLD)
