forerun_part(kernels FOLDERS integer LINK forerun_simd)
