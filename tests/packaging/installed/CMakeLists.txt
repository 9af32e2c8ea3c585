# A user's project that finds an installed oncelog.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

# As a program for release 1.0 asks.
find_package(oncelog 1.0 REQUIRED COMPONENTS harness broker kafka disk_state ${MORE_COMPONENTS})

include(../programs.cmake)
