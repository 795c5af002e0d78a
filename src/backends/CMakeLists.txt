forerun_part(backends)
