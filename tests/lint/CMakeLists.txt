add_test(NAME lint_check COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_test.sh)

# A planted fault, compiled as the library is. `./dev lint` has clang-tidy find it too.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_COMPILE_WARNING_AS_ERROR)
  add_library(unguarded OBJECT EXCLUDE_FROM_ALL unguarded.cc)
  oncelog_configure(unguarded)
  set_target_properties(unguarded PROPERTIES UNITY_BUILD OFF)
  target_include_directories(unguarded PRIVATE
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include
    $<TARGET_PROPERTY:absl::statusor,INTERFACE_INCLUDE_DIRECTORIES>)
  add_test(NAME thread_safety
           COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target unguarded)
  set_tests_properties(thread_safety PROPERTIES
    PASS_REGULAR_EXPRESSION "error: [^\n]*reading variable 'balance' requires holding mutex")
endif()
