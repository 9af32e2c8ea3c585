oncelog_sources(sources base client format state os storage admin engine inspect embedded stream)
add_library(oncelog ${sources})
add_library(oncelog::oncelog ALIAS oncelog)
oncelog_configure(oncelog)
target_include_directories(oncelog
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(oncelog SYSTEM PRIVATE ${ONCELOG_XXHASH_INCLUDE_DIR})
target_link_libraries(oncelog
  PUBLIC absl::any_invocable absl::flat_hash_map absl::function_ref absl::span absl::status
         absl::statusor
  PRIVATE absl::btree absl::cord absl::flat_hash_set absl::str_format absl::strings
          Threads::Threads)

oncelog_link_codecs(oncelog LZ4 ZSTD)

# One file is compiled for AVX2, and called only where the processor has it.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(format/hash_avx2.cc PROPERTIES
    COMPILE_OPTIONS -mavx2 SKIP_UNITY_BUILD_INCLUSION ON)
  # g++ would clear each small struct with `rep stos`, which takes a tenth of a short append or read.
  target_compile_options(oncelog PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign>")
endif()

add_subdirectory(harness)
add_subdirectory(broker)
if(ONCELOG_WITH_KAFKA)
  add_subdirectory(kafka)
endif()
if(ONCELOG_WITH_DISK_STATE)
  add_subdirectory(disk_state)
endif()
if(ONCELOG_BUILD_TOOL)
  add_subdirectory(cli)
endif()

# A parent project builds these only if it links to them.
foreach(target oncelog_harness oncelog_broker oncelog_kafka oncelog_disk_state)
  if(TARGET ${target} AND NOT PROJECT_IS_TOP_LEVEL AND NOT ONCELOG_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
