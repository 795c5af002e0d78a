forerun_part(kernels LINK forerun_simd)
