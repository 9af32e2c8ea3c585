add_executable(frozen_write_logs write_logs.cc)
oncelog_configure(frozen_write_logs)
target_compile_options(frozen_write_logs PRIVATE -O0)
target_link_libraries(frozen_write_logs PRIVATE oncelog::oncelog)
# No test runs it, so only lint and those who ask compile it.
set_target_properties(frozen_write_logs PROPERTIES EXCLUDE_FROM_ALL ON)

oncelog_add_test(frozen)
set_property(TARGET frozen_test PROPERTY SOURCES v1_test.cc)
target_compile_definitions(frozen_test PRIVATE ONCELOG_FROZEN_V1="${CMAKE_CURRENT_SOURCE_DIR}/v1")

if(TARGET oncelog_kafka)
  oncelog_add_test(whole_api oncelog::harness oncelog::kafka)
  set_property(TARGET whole_api_test PROPERTY SOURCES whole_api.cc)
  # The file is never edited, so a warning that is new must not stop it.
  set_property(TARGET whole_api_test PROPERTY COMPILE_WARNING_AS_ERROR OFF)
else()
  message(STATUS "oncelog: the test of 1.0's API is left out, because ONCELOG_WITH_KAFKA is off")
endif()
