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
