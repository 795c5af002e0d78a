forerun_part(cpu FOLDERS integer)
