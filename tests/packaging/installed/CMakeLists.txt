# A user's project that finds an installed oncelog.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(oncelog 1.0 REQUIRED COMPONENTS ${COMPONENTS})

add_executable(core ../core.cc)
target_compile_options(core PRIVATE -fno-exceptions)
target_link_libraries(core PRIVATE oncelog::oncelog)

if(COMPONENTS)
  find_package(GTest REQUIRED)
  add_executable(whole_api ../whole_api.cc)
  target_link_libraries(whole_api PRIVATE oncelog::harness oncelog::kafka GTest::gmock_main)
  add_executable(on_disk ../on_disk.cc)
  target_link_libraries(on_disk PRIVATE oncelog::disk_state)
  add_executable(with_broker ../with_broker.cc)
  target_link_libraries(with_broker PRIVATE oncelog::broker)
endif()
