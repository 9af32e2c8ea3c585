# The programs of docs/tutorial.md. This folder is also a project by itself.
cmake_minimum_required(VERSION 3.25)
project(bank LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(../.. oncelog)
endif()

foreach(program deposit transfer balances)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE oncelog::oncelog)
endforeach()

find_package(GTest REQUIRED)
add_executable(balances_test balances_test.cc)
target_link_libraries(balances_test PRIVATE oncelog::harness GTest::gmock_main)
