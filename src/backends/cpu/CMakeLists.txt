forerun_part(cpu)
