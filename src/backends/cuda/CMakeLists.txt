# Only the toolkit's headers are needed to build. Its libraries are loaded when a model asks for them.
option(FORERUN_CUDA "Build the CUDA back end if the toolkit and cuDNN are found" ON)
if(FORERUN_CUDA)
  find_package(CUDAToolkit 12.4 QUIET)
  find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()

if(FORERUN_CUDA AND CUDAToolkit_FOUND AND CUDNN_INCLUDE_DIR)
  forerun_part(cuda COLD SHALLOW)
  target_include_directories(forerun_cuda SYSTEM
    PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})
else()
  message(STATUS "Building without the CUDA back end")
  target_sources(forerun_engine PRIVATE absent/device.cc)
endif()
