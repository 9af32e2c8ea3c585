# oncelog_build_test(NAME [libraries...]) builds the calling folder's sources as NAME_test.
function(oncelog_build_test name)
  oncelog_sources(sources .)
  add_executable(${name}_test ${sources})
  oncelog_configure(${name}_test)
  target_include_directories(${name}_test PRIVATE
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  # Tests spend their time in the library; optimising them would only slow the build.
  target_compile_options(${name}_test PRIVATE -O0)
  # g++ gives this warning for `if (...) EXPECT_...`, where nothing dangles.
  target_compile_options(${name}_test PRIVATE -Wno-dangling-else)
  target_link_libraries(${name}_test PRIVATE ${ARGN} oncelog::oncelog absl::str_format
                        absl::strings GTest::gmock GTest::gtest_main)
  set_property(GLOBAL APPEND PROPERTY ONCELOG_TEST_PROGRAMS ${name}_test)
endfunction()

# The same, and has ctest run it.
function(oncelog_add_test name)
  oncelog_build_test(${name} ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

file(GLOB lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# Under a sanitizer, optimising these takes far longer than it saves their tests.
foreach(target oncelog_broker oncelog_cli oncelog_kafka)
  if(ONCELOG_ONLY_QUICK_TESTS AND TARGET ${target})
    target_compile_options(${target} PRIVATE -O0)
  endif()
endforeach()

# In the tests' own code, these checks take a third of the time to compile, and the libraries keep
# them. AddressSanitizer's own stay, as calls.
get_property(programs GLOBAL PROPERTY ONCELOG_TEST_PROGRAMS)
if(ONCELOG_ONLY_QUICK_TESTS AND CMAKE_CXX_COMPILER_ID STREQUAL Clang
   AND CMAKE_CXX_FLAGS MATCHES "sanitize=address")
  foreach(program ${programs})
    target_compile_options(${program} PRIVATE -fsanitize-address-outline-instrumentation
                           -fno-sanitize=alignment,function,null,pointer-overflow,vptr)
  endforeach()
endif()

# Parsing these takes longer than compiling most of the programs does, so it is done once. That
# would hide a missing include, but lint and the preset `dev` do without.
if(ONCELOG_PRECOMPILE_TEST_HEADERS)
  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  add_library(test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
  oncelog_configure(test_headers)
  target_compile_options(test_headers PRIVATE -O0)
  target_link_libraries(test_headers PRIVATE absl::flat_hash_map absl::statusor GTest::gmock)
  target_precompile_headers(test_headers PRIVATE
    <chrono> <filesystem> <fstream> <functional> <map> <random> <thread> <gmock/gmock.h>
    <absl/container/flat_hash_map.h> <absl/functional/any_invocable.h> <absl/status/statusor.h>
    <absl/strings/str_format.h>)
  foreach(program ${programs})
    get_target_property(options ${program} COMPILE_OPTIONS)
    if(NOT options MATCHES "-O[1-3]")  # It serves only the optimisation that it was made with.
      target_precompile_headers(${program} REUSE_FROM test_headers)
    endif()
  endforeach()
endif()
