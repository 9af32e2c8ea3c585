oncelog_sources(sources .)
add_executable(oncelog_bench ${sources})
oncelog_configure(oncelog_bench)
set_target_properties(oncelog_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(oncelog_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(oncelog_bench PRIVATE
  ONCELOG_SOURCE_DIR="${PROJECT_SOURCE_DIR}" ONCELOG_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(oncelog_bench PRIVATE
  oncelog::harness oncelog::oncelog absl::str_format absl::strings benchmark::benchmark
  Threads::Threads)
if(TARGET oncelog_kafka)
  target_link_libraries(oncelog_bench PRIVATE oncelog::kafka oncelog_deps::rdkafka)
  target_compile_definitions(oncelog_bench PRIVATE ONCELOG_HAVE_KAFKA)
endif()
if(TARGET oncelog_cli)
  add_dependencies(oncelog_bench oncelog_cli)
  target_compile_definitions(oncelog_bench PRIVATE ONCELOG_TOOL="$<TARGET_FILE:oncelog_cli>")
endif()
if(TARGET oncelog_disk_state)
  target_link_libraries(oncelog_bench PRIVATE oncelog::disk_state)
  target_compile_definitions(oncelog_bench PRIVATE ONCELOG_HAVE_DISK_STATE)
endif()

# The peers are optional. A row that lacks one of them gets no verdict.
oncelog_import_library(lmdb lmdb.h)
oncelog_import_library(rocksdb rocksdb/db.h)
oncelog_import_library(sqlite3 sqlite3.h)
foreach(peer lmdb rocksdb sqlite3)
  if(TARGET oncelog_deps::${peer})
    string(TOUPPER ONCELOG_HAVE_${peer} definition)
    target_compile_definitions(oncelog_bench PRIVATE ${definition})
    target_link_libraries(oncelog_bench PRIVATE oncelog_deps::${peer})
  else()
    message(STATUS "oncelog: the benchmarks leave out ${peer}, because it needs lib${peer}-dev")
  endif()
endforeach()

if(ONCELOG_BUILD_TESTS)
  configure_file(${PROJECT_SOURCE_DIR}/docs/performance.md performance.md COPYONLY)
  add_test(NAME bench COMMAND oncelog_bench --smoke --write-docs=performance.md
                              core further shapes cliffs reports scale harness)
  # All but the trials that build release 1.0, which takes minutes.
  add_test(NAME bench_state COMMAND oncelog_bench --smoke state "--filter=/[a-z]+$")
  # Each of the peer's trials starts a JVM. The label is that of all tests that need Java.
  add_test(NAME bench_chronicle COMMAND oncelog_bench --smoke chronicle
                                        "--filter=oncelog|append100/|read1/")
  set_tests_properties(bench_chronicle PROPERTIES LABELS kafka)
  if(TARGET oncelog_kafka)
    add_test(NAME bench_kafka COMMAND oncelog_bench --smoke kafka)
    add_test(NAME bench_broker COMMAND oncelog_bench --smoke broker "--filter=0/")
    set_tests_properties(bench_kafka bench_broker PROPERTIES LABELS kafka FIXTURES_REQUIRED kafka
      ENVIRONMENT ONCELOG_SHARED_KAFKA=${PROJECT_BINARY_DIR}/kafka)
  endif()
endif()
