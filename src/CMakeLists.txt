oncelog_sources(sources base format state os storage engine inspect embedded stream)
add_library(oncelog ${sources})
add_library(oncelog::oncelog ALIAS oncelog)
oncelog_configure(oncelog)
target_include_directories(oncelog
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(oncelog SYSTEM PRIVATE ${ONCELOG_XXHASH_INCLUDE_DIR})
target_link_libraries(oncelog
  PUBLIC absl::any_invocable absl::flat_hash_map absl::span absl::status absl::statusor
  PRIVATE absl::btree absl::cord absl::flat_hash_set absl::str_format absl::strings
          Threads::Threads)

foreach(codec LZ4 ZSTD)
  if(ONCELOG_${codec}_FOUND)
    target_compile_definitions(oncelog PRIVATE ONCELOG_HAVE_${codec})
    target_link_libraries(oncelog PRIVATE PkgConfig::ONCELOG_${codec})
  endif()
endforeach()

# One file is compiled for AVX2, and called only where the processor has it.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(format/hash_avx2.cc PROPERTIES
    COMPILE_OPTIONS -mavx2 SKIP_UNITY_BUILD_INCLUSION ON)
endif()

oncelog_add_folders(harness kafka cli)
