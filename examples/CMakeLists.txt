# oncelog_add_example(NAME [SOURCES files...] [LIBRARIES targets...] [ARGS arguments...] [NO_TEST])
# builds example_NAME from NAME.cc, or from SOURCES. The tests run it, and it must exit with 0
# and print what expected/NAME.txt holds, if there is such a file.
function(oncelog_add_example name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_TEST "" "SOURCES;LIBRARIES;ARGS")
  if(NOT arg_SOURCES)
    set(arg_SOURCES ${name}.cc)
  endif()
  add_executable(example_${name} ${arg_SOURCES})
  oncelog_configure(example_${name})
  target_link_libraries(example_${name} PRIVATE ${arg_LIBRARIES} oncelog::oncelog)
  set(expected ${CMAKE_CURRENT_SOURCE_DIR}/expected/${name}.txt)
  if(ONCELOG_BUILD_TESTS AND EXISTS ${expected})
    add_test(NAME example_${name} COMMAND sh -ec [["$0" >"$0.txt"; diff -u "$1" "$0.txt"]]
             $<TARGET_FILE:example_${name}> ${expected})
  elseif(ONCELOG_BUILD_TESTS AND NOT arg_NO_TEST)
    add_test(NAME example_${name} COMMAND example_${name} ${arg_ARGS})
  endif()
endfunction()

# The same for unit tests, which are not optimised.
function(oncelog_add_example_test name)
  oncelog_add_example(${name} ${ARGN})
  target_link_libraries(example_${name} PRIVATE oncelog::harness GTest::gmock GTest::gtest_main)
  target_compile_options(example_${name} PRIVATE -O0 -Wno-dangling-else)
  set_property(GLOBAL APPEND PROPERTY ONCELOG_TEST_PROGRAMS example_${name})
endfunction()

add_subdirectory(demo)
oncelog_add_example(ingest SOURCES ingest/main.cc)
oncelog_import_library(sqlite3 sqlite3.h)
if(TARGET oncelog_deps::sqlite3)  # tests/cli runs it.
  oncelog_add_example(sink SOURCES sink/main.cc LIBRARIES oncelog_deps::sqlite3 NO_TEST)
endif()

if(ONCELOG_ONLY_QUICK_TESTS)  # The rest show a sanitizer nothing that other tests do not.
  return()
endif()

oncelog_add_example(quick_start NO_TEST)
oncelog_add_example(settlement SOURCES settlement/main.cc LIBRARIES absl::str_format)
oncelog_add_example(transaction)
oncelog_add_example(lost_ack LIBRARIES oncelog::harness)
oncelog_add_example(classic_bugs LIBRARIES oncelog::harness)
if(TARGET oncelog_kafka)  # tests/kafka runs it.
  oncelog_add_example(spool LIBRARIES oncelog::kafka absl::strings NO_TEST)
endif()

if(ONCELOG_BUILD_TESTS)
  oncelog_add_example_test(apps SOURCES orders/orders_test.cc orders/paid_test.cc
                           payments/payments_test.cc word_count/word_count_test.cc)
  if(TARGET oncelog_deps::sqlite3)
    oncelog_add_example_test(sqlite SOURCES outbox/shop_test.cc sink/sink_test.cc
                             LIBRARIES oncelog_deps::sqlite3)
  else()
    message(WARNING "oncelog: the outbox and the sink are not tested, because they need libsqlite3-dev")
  endif()

  # A second run stores nothing more.
  add_test(NAME example_quick_start
           COMMAND sh -ec [[rm -rf data; "$0"; "$0"]] $<TARGET_FILE:example_quick_start>)
  set_tests_properties(example_quick_start PROPERTIES
    PASS_REGULAR_EXPRESSION "^ada paid [$]20\nada paid [$]20\n$")
  if(TARGET oncelog_deps::rdkafka)
    oncelog_add_example_test(plain_client SOURCES plain_client_test.cc
                             LIBRARIES oncelog::broker oncelog_deps::rdkafka)
  endif()

  add_subdirectory(tutorial)  # tests/docs runs it as the page says.
  get_directory_property(programs DIRECTORY tutorial BUILDSYSTEM_TARGETS)
  foreach(program ${programs})
    oncelog_configure(${program})
    target_compile_options(${program} PRIVATE -O0)
  endforeach()
  set_property(GLOBAL APPEND PROPERTY ONCELOG_TEST_PROGRAMS balances_test)
  add_test(NAME example_tutorial COMMAND balances_test)
endif()
