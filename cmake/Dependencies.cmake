include(${CMAKE_CURRENT_LIST_DIR}/ImportLibrary.cmake)

# oncelog_settle(OPTION "debian packages" targets...) makes OPTION plainly ON or OFF, by whether the
# targets that it needs were found.
function(oncelog_settle option packages)
  foreach(target ${ARGN})
    if(NOT TARGET ${target})
      if(NOT ${option} STREQUAL "AUTO")
        message(FATAL_ERROR "${option} needs ${packages} (Debian's names). Install what is "
                            "missing, or configure with -D${option}=OFF.")
      endif()
      message(STATUS "oncelog: ${option} is off, because it needs ${packages}")
      set(${option} OFF PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${option} ON PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)
if(NOT TARGET absl::status)  # A parent project's Abseil comes first: a program can hold only one.
  find_package(absl QUIET)
endif()
# xxHash is compiled in from its header, so nothing links to it.
find_path(ONCELOG_XXHASH_INCLUDE_DIR xxhash.h)
if(NOT TARGET absl::any_invocable OR NOT ONCELOG_XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "oncelog needs Abseil 20220623 or later, and xxHash. Install libabsl-dev and "
                      "libxxhash-dev (Debian's names), or name their prefix in CMAKE_PREFIX_PATH.")
endif()

if(ONCELOG_WITH_LZ4)
  oncelog_import_library(lz4 lz4.h)
  oncelog_settle(ONCELOG_WITH_LZ4 liblz4-dev oncelog_deps::lz4)
endif()
if(ONCELOG_WITH_ZSTD)
  oncelog_import_library(zstd zstd.h)
  oncelog_settle(ONCELOG_WITH_ZSTD libzstd-dev oncelog_deps::zstd)
endif()
if(ONCELOG_WITH_KAFKA)
  oncelog_import_library(rdkafka librdkafka/rdkafka.h)
  oncelog_settle(ONCELOG_WITH_KAFKA librdkafka-dev oncelog_deps::rdkafka)
endif()
if(ONCELOG_WITH_DISK_STATE)
  oncelog_import_library(rocksdb rocksdb/db.h)
  oncelog_settle(ONCELOG_WITH_DISK_STATE librocksdb-dev oncelog_deps::rocksdb)
endif()
if(ONCELOG_BUILD_TOOL)
  find_package(CLI11 QUIET)
  find_package(nlohmann_json QUIET)
  oncelog_settle(ONCELOG_BUILD_TOOL "libcli11-dev and nlohmann-json3-dev"
                 CLI11::CLI11 nlohmann_json::nlohmann_json)
endif()
if(ONCELOG_BUILD_TESTS)
  find_package(GTest QUIET)
  oncelog_settle(ONCELOG_BUILD_TESTS
                 "libgtest-dev, libgmock-dev and both codecs, liblz4-dev and libzstd-dev"
                 GTest::gtest_main GTest::gmock oncelog_deps::lz4 oncelog_deps::zstd)
endif()
if(ONCELOG_BUILD_BENCHMARKS)
  find_package(benchmark QUIET)
  oncelog_settle(ONCELOG_BUILD_BENCHMARKS libbenchmark-dev benchmark::benchmark)
endif()
