forerun_part(generate)
