if(NOT TARGET oncelog_kafka)
  message(STATUS "oncelog: the Kafka tests are left out, because ONCELOG_WITH_KAFKA is off")
  return()
endif()

# The test "kafka" needs no Java, and starts none of librdkafka's threads, which TSan cannot follow.
oncelog_add_test(kafka oncelog::kafka oncelog_deps::rdkafka)
target_compile_definitions(kafka_test PRIVATE ONCELOG_KAFKA_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
set(without_broker PropertiesFile.*:Settings.*:Views.*)
set_tests_properties(kafka PROPERTIES ENVIRONMENT GTEST_FILTER=${without_broker})

if(ONCELOG_ONLY_QUICK_TESTS)  # Compiles no file of tests that has none of those suites.
  string(REPLACE ".*" "" suites ${without_broker})
  string(REPLACE ":" "|" suites ${suites})
  file(GLOB sources *_test.cc)
  foreach(source ${sources})
    file(STRINGS ${source} quick REGEX "^TEST.*[(](${suites}),")
    if(NOT quick)
      set_source_files_properties(${source} PROPERTIES HEADER_FILE_ONLY ON)
    endif()
  endforeach()
  return()
endif()

# One broker for all tests that do not stop it. It also goes down if ctest is killed.
set(shared ${PROJECT_BINARY_DIR}/kafka)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/cluster.sh)
add_test(NAME kafka_up COMMAND sh -ec [["$0" down; ONCELOG_KAFKA_OWNER=$PPID "$0" up]] ${script})
add_test(NAME kafka_down COMMAND ${script} down)
set_tests_properties(kafka_up PROPERTIES FIXTURES_SETUP kafka)
set_tests_properties(kafka_down PROPERTIES FIXTURES_CLEANUP kafka)
set_tests_properties(kafka_up kafka_down PROPERTIES LABELS kafka
  ENVIRONMENT "ONCELOG_KAFKA_DIR=${shared};ONCELOG_KAFKA_SECRET=correct-horse-battery")

# kafka_add_test(NAME FILTER [properties...])
function(kafka_add_test name filter)
  add_test(NAME kafka_${name} COMMAND kafka_test --gtest_filter=${filter})
  set_tests_properties(kafka_${name} PROPERTIES LABELS kafka ${ARGN})
endfunction()

# All the rest, so that no new suite is left out.
set(lost_leader CutOffLeader.*:FrozenLeader.*)
kafka_add_test(broker -${without_broker}:${lost_leader}:Outage.*:Failover.*:Spool.*:Strict.*
  FIXTURES_REQUIRED kafka ENVIRONMENT ONCELOG_SHARED_KAFKA=${shared})
# These start clusters of their own.
kafka_add_test(outage Outage.*)
kafka_add_test(strict Strict.*)
kafka_add_test(lost_leader ${lost_leader})
kafka_add_test(failover Failover.* PROCESSORS 2)
if(TARGET example_spool)
  add_dependencies(kafka_test example_spool)
  target_compile_definitions(kafka_test PRIVATE ONCELOG_SPOOL="$<TARGET_FILE:example_spool>")
  kafka_add_test(spool Spool.*)
endif()
target_include_directories(kafka_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
