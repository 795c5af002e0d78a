forerun_part(export COLD)
