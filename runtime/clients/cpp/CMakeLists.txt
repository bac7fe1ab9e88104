cmake_minimum_required(VERSION 3.20)
project(protect LANGUAGES CXX)

find_package(onnxruntime REQUIRED)
# conda-forge keeps the headers deeper than the package's CMake file says.
find_path(onnxruntime_headers onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(vips REQUIRED IMPORTED_TARGET vips-cpp>=8.17)

add_executable(protect protect.cpp)
target_compile_features(protect PRIVATE cxx_std_17)
target_include_directories(protect SYSTEM PRIVATE ${onnxruntime_headers})
# So that the linker takes the C++ library that they were built with, which may be newer than the compiler's.
target_link_directories(protect PRIVATE ${vips_LIBRARY_DIRS})
target_link_libraries(protect PRIVATE onnxruntime::onnxruntime PkgConfig::vips)
