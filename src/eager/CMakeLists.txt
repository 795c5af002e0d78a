forerun_part(eager)
