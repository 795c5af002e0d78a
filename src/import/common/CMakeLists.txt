forerun_part(import_common COLD)
