# What to build; docs/install.md has the table. An option is ON, OFF, or AUTO: on if the packages
# that it needs are installed. Dependencies.cmake settles each AUTO.
function(oncelog_option name default description)
  set(${name} ${default} CACHE STRING "${description}: ON, OFF or AUTO")
  set_property(CACHE ${name} PROPERTY STRINGS ON OFF AUTO)
endfunction()

set(extras OFF)
set(tests OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(extras AUTO)
  # The tests reach into the library, so with them a shared one would have to export everything.
  if(NOT BUILD_SHARED_LIBS)
    set(tests AUTO)
  endif()
endif()

oncelog_option(ONCELOG_WITH_LZ4 AUTO "LZ4 compression")
oncelog_option(ONCELOG_WITH_ZSTD AUTO "zstd compression")
oncelog_option(ONCELOG_WITH_ZLIB AUTO "gzip batches in the test broker")
oncelog_option(ONCELOG_WITH_SNAPPY AUTO "Snappy batches in the test broker")
oncelog_option(ONCELOG_WITH_KAFKA AUTO "The library oncelog::kafka")
oncelog_option(ONCELOG_WITH_DISK_STATE AUTO "The library oncelog::disk_state")
oncelog_option(ONCELOG_BUILD_TOOL ${extras} "The command-line tool")
oncelog_option(ONCELOG_BUILD_TESTS ${tests} "The tests")
oncelog_option(ONCELOG_BUILD_BENCHMARKS ${extras} "The benchmarks")
option(ONCELOG_BUILD_EXAMPLES "The examples and the demo" ${PROJECT_IS_TOP_LEVEL})
option(ONCELOG_BUILD_FUZZERS "The libFuzzer targets, which need clang" OFF)
option(ONCELOG_ONLY_QUICK_TESTS "Do not compile the tests that need a broker or a virtual machine" OFF)
option(ONCELOG_PRECOMPILE_TEST_HEADERS "Parse GoogleTest's and Abseil's headers once for all tests" OFF)
option(ONCELOG_INSTALL "Rules for cmake --install" ${PROJECT_IS_TOP_LEVEL})

get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(PROJECT_IS_TOP_LEVEL AND NOT multi_config AND NOT CMAKE_BUILD_TYPE
   AND NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

# Where nobody is editing the sources, each target is one translation unit: it compiles several
# times faster, and the compiler inlines across files.
if(NOT DEFINED CMAKE_UNITY_BUILD AND (NOT PROJECT_IS_TOP_LEVEL OR CMAKE_BUILD_TYPE MATCHES "Rel"))
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
