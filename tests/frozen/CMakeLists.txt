# What each release promised: programs that use its API, and data that it stored. A release adds
# files here, and never edits those of an earlier one.

# A program that wrote frozen data. No test runs it, so only lint and those who ask compile it.
function(frozen_writer name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  oncelog_configure(${name})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARGN} oncelog::oncelog)
endfunction()

# frozen_test(NAME SOURCES [libraries...])
function(frozen_test name sources)
  oncelog_add_test(${name} ${ARGN})
  set_property(TARGET ${name}_test PROPERTY SOURCES ${sources})
  target_compile_definitions(${name}_test PRIVATE
    ONCELOG_FROZEN_V1="${CMAKE_CURRENT_SOURCE_DIR}/v1"
    ONCELOG_FROZEN_V1_1="${CMAKE_CURRENT_SOURCE_DIR}/v1_1")
endfunction()

frozen_writer(frozen_write_logs write_logs.cc)
frozen_test(frozen v1_test.cc)
if(TARGET oncelog_kafka)
  frozen_test(whole_api whole_api.cc oncelog::harness oncelog::kafka)
  # The file is never edited, so a warning that is new must not stop it.
  set_property(TARGET whole_api_test PROPERTY COMPILE_WARNING_AS_ERROR OFF)
else()
  message(STATUS "oncelog: the test of 1.0's API is left out, because ONCELOG_WITH_KAFKA is off")
endif()

frozen_writer(frozen_write_from_1_0 v1_1/write_from_1_0.cc)
if(TARGET oncelog_disk_state)
  frozen_writer(frozen_write_data v1_1/write_data.cc oncelog::disk_state oncelog::harness)
  frozen_test(frozen_1_1 "v1_1/additions.cc;v1_1/data_test.cc;v1_1/upgrade_test.cc"
              oncelog::broker oncelog::disk_state)
else()
  message(WARNING "oncelog: what 1.1 froze is not tested, because ONCELOG_WITH_DISK_STATE is off")
endif()
if(TARGET oncelog_cli AND NOT ONCELOG_ONLY_QUICK_TESTS)
  add_test(NAME frozen_1_1_tool
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/v1_1/tool.sh $<TARGET_FILE:oncelog_cli>)
endif()
