forerun_part(backends SHALLOW)
