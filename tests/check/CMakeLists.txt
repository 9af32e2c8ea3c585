if(NOT TARGET oncelog_cli)
  return()
endif()

oncelog_build_test(check oncelog::harness)
add_dependencies(check_test oncelog_cli)
target_sources(check_test PRIVATE
  ${PROJECT_SOURCE_DIR}/src/cli/check/run/gate.cc ${PROJECT_SOURCE_DIR}/src/cli/check/run/pacer.cc)
target_compile_definitions(check_test PRIVATE
  ONCELOG_BIN_DIR="$<TARGET_FILE_DIR:oncelog_cli>" ONCELOG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# A check mostly waits for its program, so these tests run side by side. Under a sanitizer, one
# search and the handling of processes and input are enough to reach the threads and the parsers.
set(filter *)
if(ONCELOG_ONLY_QUICK_TESTS)
  set(filter Usage.*:Processes.*:Search.ExplainsAFindingAndReplaysIt)
endif()
add_test(NAME check COMMAND sh -c
  [[seq 0 7 | xargs -P 8 -I % env GTEST_TOTAL_SHARDS=8 GTEST_SHARD_INDEX=% "$0" "$1"]]
  $<TARGET_FILE:check_test> --gtest_filter=${filter})
