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

oncelog_add_example(ingest SOURCES ingest/main.cc)
oncelog_add_example(quick_start NO_TEST)
if(ONCELOG_BUILD_TESTS)  # A second run stores nothing more.
  add_test(NAME example_quick_start
           COMMAND sh -ec [[rm -rf data; "$0"; "$0"]] $<TARGET_FILE:example_quick_start>)
  set_tests_properties(example_quick_start PROPERTIES
    PASS_REGULAR_EXPRESSION "^ada paid [$]20\nada paid [$]20\n$")
endif()
if(TARGET oncelog_kafka AND NOT ONCELOG_ONLY_QUICK_TESTS)  # tests/kafka runs it.
  oncelog_add_example(spool LIBRARIES oncelog::kafka absl::strings NO_TEST)
endif()
add_subdirectory(settlement)
oncelog_import_library(sqlite3 sqlite3.h)
if(TARGET oncelog_deps::sqlite3)  # tests/cli runs it.
  oncelog_add_example(sink SOURCES sink/main.cc LIBRARIES oncelog_deps::sqlite3 NO_TEST)
endif()
oncelog_add_example(transaction)
oncelog_add_example(lost_ack LIBRARIES oncelog::harness)
oncelog_add_example(classic_bugs LIBRARIES oncelog::harness)

if(ONCELOG_BUILD_TESTS)  # These are unit tests.
  set(testing oncelog::harness GTest::gmock GTest::gtest_main)
  oncelog_add_example(word_count SOURCES word_count/word_count_test.cc LIBRARIES ${testing})
  target_compile_options(example_word_count PRIVATE -O0)
  oncelog_add_example(keyed_state SOURCES orders/orders_test.cc payments/payments_test.cc
                      LIBRARIES ${testing})
  target_compile_options(example_keyed_state PRIVATE -O0 -Wno-dangling-else)
  if(TARGET oncelog_deps::rdkafka AND NOT ONCELOG_ONLY_QUICK_TESTS)
    oncelog_add_example(plain_client SOURCES plain_client_test.cc
                        LIBRARIES oncelog::broker oncelog_deps::rdkafka ${testing})
    target_compile_options(example_plain_client PRIVATE -O0)
  endif()
  if(TARGET oncelog_deps::sqlite3)
    oncelog_add_example(sqlite SOURCES outbox/shop_test.cc sink/sink_test.cc
                        LIBRARIES ${testing} oncelog_deps::sqlite3)
    target_compile_options(example_sqlite PRIVATE -O0)
  else()
    message(WARNING "oncelog: the outbox and the sink are not tested, because they need libsqlite3-dev")
  endif()
endif()
