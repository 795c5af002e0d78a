forerun_part(gpu COLD)
