# oncelog_add_example(NAME [SOURCES files...] [LIBRARIES targets...] [ARGS arguments...] [NO_TEST])
# builds example_NAME from NAME.cc, or from SOURCES. The tests run it, and it must exit with 0.
function(oncelog_add_example name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_TEST "" "SOURCES;LIBRARIES;ARGS")
  if(NOT arg_SOURCES)
    set(arg_SOURCES ${name}.cc)
  endif()
  add_executable(example_${name} ${arg_SOURCES})
  oncelog_configure(example_${name})
  target_link_libraries(example_${name} PRIVATE ${arg_LIBRARIES} oncelog::oncelog)
  if(ONCELOG_BUILD_TESTS AND NOT arg_NO_TEST)
    add_test(NAME example_${name} COMMAND example_${name} ${arg_ARGS})
  endif()
endfunction()

oncelog_add_example(ingest SOURCES ingest/main.cc)
oncelog_add_example(quick_start NO_TEST)
if(ONCELOG_BUILD_TESTS)  # A second run stores nothing more.
  add_test(NAME example_quick_start
           COMMAND sh -ec [[rm -rf data; "$0"; "$0"]] $<TARGET_FILE:example_quick_start>)
  set_tests_properties(example_quick_start PROPERTIES
    PASS_REGULAR_EXPRESSION "^ada paid [$]20\nada paid [$]20\n$")
endif()
if(TARGET oncelog_kafka)  # tests/kafka runs it.
  oncelog_add_example(spool LIBRARIES oncelog::kafka NO_TEST)
endif()
add_subdirectory(settlement)
