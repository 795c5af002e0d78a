forerun_part(tfjs COLD)
