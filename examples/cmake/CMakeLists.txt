# cmake -S examples/cmake -B build -G Ninja && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(kernels LANGUAGES NONE)

find_program(AMDC amdc REQUIRED)
set(AMDC_TARGETS gfx1030 gfx1100 CACHE STRING "The processors to compile for")

# One command for each source, with all targets, so that they share their stages.
function(add_code_objects name)
  list(JOIN AMDC_TARGETS "," targets)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM LAST_ONLY stem)
    list(TRANSFORM AMDC_TARGETS APPEND "/${stem}.hsaco" OUTPUT_VARIABLE outputs)
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND ${AMDC} compile ${source} --target ${targets} --out-dir ${CMAKE_CURRENT_BINARY_DIR}
      DEPENDS ${source}
      VERBATIM)
    list(APPEND all_outputs ${outputs})
  endforeach()
  add_custom_target(${name} ALL DEPENDS ${all_outputs})
endfunction()

add_code_objects(kernels ../saxpy.ll ../histogram.ll)
